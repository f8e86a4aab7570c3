// Keeps a thread's page up to date, and sends its forms without leaving it. The pages work without this.

/** @typedef {{rev?: number, html?: string, end?: string}} Change An event of the stream: see live.go. */

const transcript = document.getElementById("transcript");
const clock = new Intl.DateTimeFormat([], { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

/** @param {string} id @param {string} text */
function say(id, text) {
  const place = document.getElementById(id);
  if (place && place.textContent !== text) place.textContent = text;
}

/** Shows times in the reader's zone. @param {ParentNode} root */
function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.textContent = (at.toDateString() === new Date().toDateString() ? clock : calendar).format(at);
  }
}

function tick() {
  for (const place of document.querySelectorAll("[data-since]")) {
    const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(place.getAttribute("data-since") ?? "")) / 1000));
    place.textContent = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  }
}

/** Puts an element in the place of its last version, or where its order says. @param {Element} element @param {Element} log */
function put(element, log) {
  const old = document.getElementById(element.id);
  const order = element.getAttribute("data-order");
  if (old?.isEqualNode(element)) return;
  if (old && old.getAttribute("data-order") === order) {
    const focused = old.contains(document.activeElement) ? document.activeElement?.id : undefined;
    old.replaceWith(element);
    if (focused) (document.getElementById(focused) ?? document.getElementById("scroller"))?.focus();
    return;
  }
  old?.remove();
  let before = log.lastElementChild;
  while (before && (before.getAttribute("data-order") ?? "") > (order ?? "")) before = before.previousElementSibling;
  before ? before.after(element) : log.prepend(element);
}

/** @param {HTMLElement} log */
function follow(log) {
  /** @type {EventSource | undefined} */
  let source;
  let retry = 0;
  let ended = false;
  const address = () => `${log.dataset.live}&rev=${log.dataset.rev}`;

  /** @param {string} why */
  function end(why) {
    ended = true;
    source?.close();
    say("connection", why);
  }

  // A hidden tab lets go of its connection: a browser has only six to a host.
  function connect() {
    source?.close();
    clearTimeout(retry);
    if (ended || document.hidden) return;
    source = new EventSource(address());
    source.onmessage = (event) => {
      /** @type {Change} */
      const change = JSON.parse(event.data);
      if (change.end) return end(change.end);
      say("connection", "");
      const parsed = document.createElement("template");
      parsed.innerHTML = change.html ?? "";
      localise(parsed.content);
      for (const element of [...parsed.content.children]) put(element, log);
      if (change.rev) log.dataset.rev = String(change.rev);
      tick();
    };
    source.onerror = async () => {
      const refused = source?.readyState === EventSource.CLOSED;
      source?.close();
      say("connection", "Reconnecting…");
      retry = window.setTimeout(connect, 1000);
      if (!refused) return;
      // An EventSource does not tell why it was refused.
      const reply = await fetch(address()).catch(() => undefined);
      if (reply?.status === 401 || reply?.status === 404) end(await reply.text());
      else await reply?.body?.cancel();
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
  tick();
  setInterval(tick, 1000);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} submitter */
async function send(form, submitter) {
  const text = form.querySelector("textarea");
  const sent = text?.value;
  const body = new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
  const reply = await fetch(form.action, { method: "POST", body }).catch(() => undefined);
  /** @type {HTMLElement | null} */ (document.querySelector(":popover-open"))?.hidePopover();
  // A refused form keeps its nonce, so sending it again is safe even if it did arrive.
  if (!reply?.ok) return say("problem", reply ? await reply.text() : "sark did not answer. Try again.");
  say("problem", "");
  form.querySelector("[name=nonce]")?.setAttribute("value", crypto.getRandomValues(new Uint32Array(4)).join("-"));
  if (text && sent && text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
  const next = new URL(reply.headers.get("Location") ?? "", location.href);
  if (transcript?.dataset.live && next.searchParams.get("id") === new URL(location.href).searchParams.get("id")) {
    document.getElementById("scroller")?.scrollTo(0, 0);
  } else {
    location.assign(next);
    await new Promise((back) => addEventListener("pageshow", back, { once: true }));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.hasAttribute("data-inline")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await send(form, event.submitter).finally(() => (form.ariaBusy = null));
});

// The controls change at once, so a double click's second half could land on another.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("#controls")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target instanceof HTMLTextAreaElement) {
    event.preventDefault();
    event.target.form?.requestSubmit();
  }
});

document.querySelector("input[readonly]")?.addEventListener("click", (event) => /** @type {HTMLInputElement} */ (event.target).select());

localise(document);
if (transcript?.dataset.live) follow(transcript);
