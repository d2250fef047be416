const isUsable = (element: Element) => element.checkVisibility() && !element.closest(':disabled');

function focusContainer(container: HTMLElement) {
  if (!container.hasAttribute('tabindex')) {
    container.tabIndex = -1;
    container.addEventListener('blur', () => container.removeAttribute('tabindex'), { once: true });
  }
  container.focus({ preventScroll: true });
}

/**
 * When the control that has the focus is removed or disabled, as Approve is, a browser drops the focus to the body.
 * This gives it to the nearest container that is left. It never picks another control, which a second Enter would press.
 */
export function keepFocusIn(root: HTMLElement): void {
  // The control, and then its containers from the inside out.
  let path: HTMLElement[] = [];
  root.addEventListener('focusin', (event) => {
    path = event.composedPath().filter((target) => target instanceof HTMLElement);
  });

  function recover() {
    const [control, ...containers] = path;
    if (!control || isUsable(control)) return;
    if (document.activeElement !== control && document.activeElement !== document.body) return;
    path = [];
    const container = containers.find(isUsable);
    // If the whole page was replaced, the next Tab starts from its top.
    if (container && container !== root && root.contains(container)) focusContainer(container);
  }
  new MutationObserver(recover).observe(root, {
    subtree: true,
    childList: true,
    attributeFilter: ['disabled'],
  });
}
