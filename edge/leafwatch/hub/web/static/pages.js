// Every page works without this.
const ticks = [...document.querySelectorAll("input[name=leaf]")];
const all = document.getElementById("tick-all");

// Ticks outlast a look at a larger photo. They are forgotten once a review is saved.
if (new URLSearchParams(location.search).has("done") && !history.state) sessionStorage.removeItem("ticks");
history.replaceState("seen", "");
const ticked = new Set(JSON.parse(sessionStorage.getItem("ticks")));
const remember = () => {
  for (const box of ticks) box.checked ? ticked.add(box.value) : ticked.delete(box.value);
  sessionStorage.setItem("ticks", JSON.stringify([...ticked]));
};
if (all) {
  for (const box of ticks) box.checked ||= ticked.has(box.value);
  all.form.addEventListener("change", (event) => {
    if (event.target === all) for (const box of ticks) box.checked = all.checked;
    remember();
  });
}

const filters = document.querySelector(".filters");
filters?.addEventListener("change", () => filters.submit());
filters?.querySelector("button").remove();

document.getElementById("back")?.addEventListener("click", (event) => {
  if (history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

// A page that waits for something loads itself again, and adds nothing to the history.
const reload = document.querySelector("meta[name=reload]");
if (reload) setTimeout(() => location.replace(reload.content), 2000);

// An upload takes a while, so its button says that it was pressed.
for (const form of document.querySelectorAll("form[enctype]")) {
  form.addEventListener("submit", (event) => event.submitter?.classList.add("busy"));
}
addEventListener("pageshow", () => document.querySelector(".busy")?.classList.remove("busy"));
