const POLL_MILLISECONDS = 1000;

function checkFile(event) {
  // Unfold would write the file's name into the nearest text field, which its own widget has and ours has not.
  event.stopImmediatePropagation();
  // Before it is sent, since a proxy would refuse it with a page of its own.
  picker.setCustomValidity(picker.files[0]?.size > Number(picker.dataset.mostBytes) ? picker.dataset.tooLarge : "");
  picker.reportValidity();
}

const picker = document.querySelector("[data-most-bytes]");
picker?.addEventListener("change", checkFile, { capture: true });

// Only a change is written, so that a screen reader does not say the same again.
function say(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
}

async function follow(box) {
  try {
    const response = await fetch(box.dataset.url, { redirect: "manual" });
    if (response.status >= 500) throw new Error(response.statusText);
    const progress = response.ok && (await response.json());
    // The page itself has the report, or says that the upload or the sign-in is gone.
    if (!progress.under_way) return location.replace(location.pathname);
    box.querySelector("progress").value = progress.percent;
    say("progress-status", progress.status);
    say("progress-detail", progress.detail);
  } catch {
    say("progress-status", "The server does not answer. Trying again");
  }
  setTimeout(follow, POLL_MILLISECONDS, box);
}

const progressBox = document.getElementById("progress");
if (progressBox) setTimeout(follow, POLL_MILLISECONDS / 2, progressBox);
