// Building elements, and updating them in place. Strings become text nodes; nothing here parses markup.

const propertiesOf = new WeakMap();

/** `h("a.button", { href, onclick }, "Text")`. The object is optional; its `key` tells siblings apart. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);
export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const properties = {};
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name === "key" || name === "spec" || name.startsWith("on")) properties[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  if (classes.length) element.classList.add(...classes);
  propertiesOf.set(Object.assign(element, properties), properties);
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  const shown = [children].flat(Infinity).filter((child) => child != null && child !== false);
  return shown.map((child) => (child instanceof Node ? child : new Text(child)));
}

/** Make `parent` show `children`, keeping the nodes that stay, and with them focus, scroll and typed text. */
export function patch(parent, children) {
  const focused = document.activeElement;
  patchChildren(parent, nodes(children));
  // A node that changes places loses focus.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

function patchChildren(parent, wanted) {
  const kind = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const existing = Map.groupBy(parent.childNodes, kind);
  const next = wanted.map((node) => patchNode(existing.get(kind(node))?.shift(), node));
  for (const unused of [...existing.values()].flat()) unused.remove();
  next.forEach(
    (node, at) => parent.childNodes[at] === node || parent.insertBefore(node, parent.childNodes[at] ?? null),
  );
}

function patchNode(old, wanted) {
  if (!old) return wanted;
  if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  Object.assign(old, propertiesOf.get(wanted));
  if (customElements.get(old.localName)) return old; // it looks after its own content
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...wanted.childNodes]);
  return old;
}
