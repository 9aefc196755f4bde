import json

import jsonschema

from tests.support.needs import ROOT

SCHEMA_OF = {name: name for name in ("observation", "status", "command", "receipt", "release", "update")}
SCHEMA_OF |= {"latest": "observation", "will": "status", "thumbnail": "pictures", "photo": "pictures"}


def test_each_message_meets_today_s_schema_which_still_names_its_keys(samples):
    for name, schema_name in SCHEMA_OF.items():
        message = json.loads(samples.message(name).splitlines()[0])  # a release's second line is its signature
        schema = json.loads((ROOT / f"docs/schemas/{schema_name}.json").read_text())
        jsonschema.validate(message, schema)
        assert message.keys() <= schema["properties"].keys(), name
