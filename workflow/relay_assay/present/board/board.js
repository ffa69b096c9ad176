// The page works without this script. With it, a panel is a modal dialog, and closing one returns
// the focus to its link. Opening one adds one step to the history, so Back closes it as Esc does.
document.documentElement.classList.add("scripted");
const openPanel = () => document.querySelector("dialog[open]");
const linked = (hash) => document.getElementById(hash.slice(1));
let openedFrom;

// The address says which panel is open, if any.
function followAddress() {
  const wanted = linked(location.hash);
  openPanel()?.close();
  if (wanted?.matches("dialog")) {
    wanted.ariaLabel = wanted.querySelector("h2").textContent;
    wanted.showModal();
    wanted.scrollTop = 0;
  } else if (openedFrom) {
    // Going back to a section's address moves the focus there, after this event.
    setTimeout(() => (openedFrom?.focus({ preventScroll: true }), (openedFrom = null)));
  }
}

function closePanel() {
  if (history.state === "panel") return history.back();
  history.replaceState(null, "", location.href.split("#")[0]);
  followAddress();
}

addEventListener("popstate", followAddress);
addEventListener("cancel", (event) => (event.preventDefault(), closePanel()), true);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const target = link && linked(link.hash);
  const box = openPanel()?.getBoundingClientRect();
  const { clientX: x, clientY: y } = event;
  const isOutside = event.target === openPanel() && (y < box.top || x < box.left || x > box.right);
  if (isOutside || link?.matches(".close")) {
    event.preventDefault();
    closePanel();
  } else if (target?.matches("dialog")) {
    event.preventDefault();
    if (box) history.replaceState(history.state, "", link.hash);
    else {
      openedFrom = link;
      history.pushState("panel", "", link.hash);
    }
    followAddress();
  } else {
    target?.closest("details")?.setAttribute("open", "");
  }
});
followAddress();

// A heading can stick to the top of the window only if it is not inside a scrolling box. So the
// box around a table stops scrolling whenever the table fits.
const measure = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    const fits = box.firstElementChild.scrollWidth <= box.offsetWidth + 1;
    requestAnimationFrame(() => box.classList.toggle("fits", fits));
  }
});
document.querySelectorAll(".scroll").forEach((box) => measure.observe(box));
