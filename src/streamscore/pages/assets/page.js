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

  // Reloading forgets a sorted table and a typed target, so it waits until the reader rests.
  const seconds = Number(document.documentElement.dataset.refresh);
  if (seconds) {
    let timer;
    const wait = () => {
      clearTimeout(timer);
      timer = setTimeout(() => location.reload(), seconds * 1000);
    };
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) addEventListener(type, wait, { passive: true });
    wait();
  }
}
