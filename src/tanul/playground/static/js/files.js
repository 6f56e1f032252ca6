// Files in, and files out.
import { $, all, make } from "./dom.js";
import { unpack } from "./link.js";
import { tell } from "./readouts.js";

export function watchUploads(upload) {
  $("choose").onclick = () => $("file").click();
  $("file").onchange = () => {
    const [file] = $("file").files;
    if (file) upload(file);
    $("file").value = ""; // so that the same file can be chosen again
  };
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop" && event.dataTransfer.files.length) upload(event.dataTransfer.files[0]);
  };
}

/** Training pauses first, so that what is taken is what the page shows. */
export function watchDownloads(ask, pause) {
  for (const button of all("[data-take]")) {
    button.onclick = async () => {
      pause();
      const { error, text, name, content } = await ask("take", { form: button.dataset.take });
      if (error) return tell("not_taken", error);
      if (text) {
        $("code").textContent = text;
        return $("code-dialog").showModal();
      }
      const href = URL.createObjectURL(new Blob([unpack(content)]));
      make("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
  }
  $("copy").onclick = () => navigator.clipboard.writeText($("code").textContent);
  $("close-code").onclick = () => $("code-dialog").close();
}
