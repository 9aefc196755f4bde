// Every page works without this.
document.getElementById("tick-all")?.addEventListener("change", (event) => {
  for (const box of document.getElementsByName("leaf")) box.checked = event.target.checked;
});
document.getElementById("back")?.addEventListener("click", (event) => {
  if (history.length > 1) {
    event.preventDefault();
    history.back();
  }
});
