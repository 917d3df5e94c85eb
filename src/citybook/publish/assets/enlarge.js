// A tap, a click or Enter opens a static figure large enough to read. Another closes it.
addEventListener("DOMContentLoaded", () => {
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
  const close = Object.assign(document.createElement("button"), { textContent: "Close" });
  const large = new Image();
  dialog.append(close, large);
  dialog.onclick = () => dialog.close();
  for (const image of document.querySelectorAll("figure img")) {
    image.tabIndex = 0;
    image.onclick = () => {
      Object.assign(large, { src: image.src, alt: image.alt });
      document.body.append(dialog);
      dialog.showModal();
    };
    image.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the same press would close it
      image.click();
    };
  }
});
