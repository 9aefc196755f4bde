"""What all forms share: a mistake is shown beside its field, a double tap saves once, and a loss asks first."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from sqlalchemy.exc import DBAPIError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from leafwatch.core.errors import LeafwatchError
from leafwatch.hub.errors import FieldError, NotFound
from leafwatch.hub.service import Hub
from leafwatch.hub.web.rendering import Mistake, hub_of, render

DATABASE_REFUSED = "The hub's database refused that; its disk may be full. Nothing was changed."

_REMEMBERED = 200

Handler = Callable[..., Response]


class _Unconfirmed(Exception):
    def __init__(self, page: Response) -> None:
        self.page = page


@dataclass(frozen=True)
class Form:
    request: Request
    fields: FormData

    @property
    def hub(self) -> Hub:
        return hub_of(self.request)

    @property
    def now(self) -> float:
        return self.hub.clock.timestamp()

    def __getitem__(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        return [value for value in self.fields.getlist(name) if isinstance(value, str)]

    def files(self, name: str) -> list[UploadFile]:
        return [value for value in self.fields.getlist(name) if isinstance(value, UploadFile) and value.filename]

    def confirm(self, question: str, consequences: str, button: str, back: str) -> None:
        """Returns only if the person has said yes. Otherwise the answer to the form is this question."""
        if not self["sure"]:
            kept = [(name, value) for name, value in self.fields.multi_items() if name not in ("token", "once")]
            values = {"question": question, "consequences": consequences, "button": button, "back": back}
            raise _Unconfirmed(render(self.request, "confirm.html", kept=kept, **values))


class Submissions:
    """The answers to recent forms. Each copy of a page gives its forms a new `once`."""

    def __init__(self) -> None:
        self._answers: OrderedDict[object, Future[Response]] = OrderedDict()
        self._lock = threading.Lock()

    def answer(self, form: Form, work: Callable[[], Response]) -> Response:
        """A second copy of a form waits for the first, and goes where that went. One that failed is tried again."""
        if not form["once"]:
            return work()
        entries = (
            (name, value if isinstance(value, str) else (value.filename, value.size))
            for name, value in form.fields.multi_items()
        )
        key, own = (str(form.request.url), *entries), Future[Response]()
        with self._lock:
            first = self._answers.setdefault(key, own)
            if len(self._answers) > _REMEMBERED:
                self._answers.popitem(last=False)
        if first is not own and (place := first.result().headers.get("location")):
            return Response(status_code=303, headers={"location": place})
        response = Response()
        try:
            response = work()
            return response
        finally:
            own.set_result(Response(headers={"location": response.headers.get("location", "")}))
            self._answers[key] = own


def on_submit(router: APIRouter, path: str, page: Handler) -> Callable[[Handler], Handler]:
    """Register `handler(form, *path's parameters)`. After a mistake, `page(request, the first of those)` is shown."""

    def register(handler: Handler) -> Handler:
        def handle(form: Form) -> Response:
            parameters = list(form.request.path_params.values())
            try:
                return handler(form, *parameters)
            except _Unconfirmed as question:
                return question.page
            except (LeafwatchError, DBAPIError) as error:
                words = DATABASE_REFUSED if isinstance(error, DBAPIError) else str(error)
                field = error.field if isinstance(error, FieldError) else None
                form.request.state.mistake = Mistake(form.request.url.path, field, words, form.fields)
                response = page(form.request, *parameters[:1])
                response.status_code = (
                    404 if isinstance(error, NotFound) else 503 if isinstance(error, DBAPIError) else 400
                )
                return response

        @router.post(path, name=handler.__name__)
        async def endpoint(request: Request) -> Response:
            form = Form(request, await request.form())
            return await run_in_threadpool(request.app.state.submissions.answer, form, lambda: handle(form))

        return handler

    return register
