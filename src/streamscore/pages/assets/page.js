// The links to sections, and the reloading of a live page.
{
  // In a notebook's frame, following a link would load the notebook's own address.
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      if (window === window.top) return;
      event.preventDefault();
      document.querySelector(link.getAttribute("href")).scrollIntoView();
    });
  }

  async function isServed() {
    if (!location.protocol.startsWith("http")) return true;
    try {
      const answer = await fetch(location.href, { cache: "no-store", redirect: "manual" });
      await answer.blob();
      return answer.ok || answer.type === "opaqueredirect"; // That may lead to a login.
    } catch {
      return false;
    }
  }

  // Reloading forgets a sorted table and a typed target, so it waits until the reader rests.
  const seconds = Number(document.documentElement.dataset.refresh);
  if (seconds) {
    let timer;
    const wait = () => {
      clearTimeout(timer);
      timer = setTimeout(reload, seconds * 1000);
    };
    // An error page would never load itself again, so this one stays until a new one can be had.
    const reload = async () => {
      if (await isServed()) return location.reload();
      document.querySelector("#stale").hidden = false;
      wait();
    };
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) addEventListener(type, wait, { passive: true });
    wait();
  }
}
