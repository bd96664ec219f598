// The chat page: which session is shown, and the wiring between the socket, the conversations and the views.
import { fetchText, parseJson } from "../api.js";
import { byId, oncePerFrame } from "../dom.js";
import { Composer, ModelPicker, Suggestions } from "./composer.js";
import { Conversation } from "./conversation.js";
import { ReadOnlyView } from "./sharing.js";
import "./shortcuts.js";
import { SessionMenu, Sidebar } from "./sidebar.js";
import "./skills.js";
import { ChatSocket } from "./socket.js";
import { ChatView } from "./transcript.js";

const HOME = byId("chat").dataset.url;
const REMEMBERED_SECONDS = 30 * 86_400;
const opening = parseJson(byId("opening").textContent);
/** By thread id. The one whose session does not exist yet is under null. */
const conversations = new Map();
let current;

const view = new ChatView();
const picker = new ModelPicker(opening.choices);
const composer = new Composer(() => view.jumpToLatest());
const paint = oncePerFrame(() => view.show(current));

const suggestions = new Suggestions(composer);
const readOnly = new ReadOnlyView(navigate);

const menu = new SessionMenu({
  changed: (threadId) => hear({ change: "changed", thread_id: threadId }),
  deleted: (threadId) => hear({ change: "deleted", thread_id: threadId }),
  failed: (text) => current.warn(text),
});
const sidebar = new Sidebar(menu);

const socket = new ChatSocket({
  activity: hear,
  ready() {
    byId("offline").hidden = true;
    catchUp();
  },
  lost(failures) {
    // One failure is mended before anyone could read about it. After more, answers still come by way of the history.
    if (failures < 2) return;
    byId("offline").hidden = false;
    if (navigator.onLine) catchUp();
  },
  refused(wasReady) {
    // A reload shows why. If the socket was never let in, ask first: a proxy that drops its cookie would cause a loop.
    if (wasReady) location.reload();
    else fetchText(HOME, { method: "HEAD" }).catch((error) => error.status === 403 && location.reload());
  },
});

const page = {
  socket,
  choicesAreStale: (conversation) => picker.reload(conversation),
  changed(conversation) {
    if (conversation !== current) return;
    for (const part of [composer, picker, suggestions, readOnly]) part.show(current);
    paint();
  },
  created(conversation) {
    conversations.delete(null);
    conversations.set(conversation.threadId, conversation);
    if (conversation === current) history.replaceState(null, "", urlOf(current.threadId));
    markCurrent();
  },
  gone(conversation) {
    if (!conversations.delete(conversation.threadId)) return;
    conversation.close();
    sidebar.refresh();
    if (conversation === current) leaveDeleted(conversation);
  },
};

function leaveDeleted({ threadId, outbox, waiting, draft, files }) {
  history.replaceState(null, "", HOME);
  open(null);
  if (menu.deletingId === threadId) return;
  const why = threadId.startsWith("shared/") ? "is no longer shared with you" : "has been deleted";
  current.alert = { tone: "warning", text: `That chat ${why}. This is a new one.` };
  const unsent = [...waiting.map(({ text }) => ({ message: text })), ...outbox.items.map((item) => item.body), { message: draft, files }];
  current.takeBack(unsent.map((body) => ({ ...body, branch: null })));
}

function hear(news) {
  const conversation = conversations.get(news.thread_id);
  if (conversation && news.change === "deleted") page.gone(conversation);
  else if (news.change === "decided") conversation?.approvals.recheck();
  else if (conversation === current) conversation.hear(news);
  sidebar.refresh();
}

function catchUp() {
  sidebar.refresh();
  current.refresh();
  recheckApprovals();
}

function recheckApprovals() {
  for (const conversation of conversations.values()) conversation.approvals.recheck();
}

/** The cookie lets the first page offer the chat that was shown last. */
function markCurrent() {
  sidebar.markCurrent(current.threadId);
  document.cookie = `last_chat=${current.threadId ?? ""}; path=/; max-age=${REMEMBERED_SECONDS}; samesite=lax`;
}

const urlOf = (threadId) => (threadId ? `${HOME}/${threadId}` : HOME);

function conversationFor(threadId) {
  if (!conversations.has(threadId)) conversations.set(threadId, new Conversation(threadId, page));
  return conversations.get(threadId);
}

function open(threadId) {
  current = conversationFor(threadId);
  // What ended while another session was shown is not announced.
  current.takeEnded();
  markCurrent();
  current.changed();
  composer.focus();
}

function navigate(threadId) {
  if (urlOf(threadId) !== location.pathname) history.pushState(null, "", urlOf(threadId));
  open(threadId);
  return current.refresh();
}

async function goToTurn(threadId, turnId) {
  const conversation = conversationFor(threadId);
  await navigate(threadId);
  if ((await conversation.loadBackTo(turnId)) && conversation === current) view.reveal(conversation, turnId);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-open-chat]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (link.dataset.turn) goToTurn(link.dataset.openChat, link.dataset.turn);
  else navigate(link.dataset.openChat || null);
});

addEventListener("online", () => {
  for (const { outbox } of conversations.values()) outbox.retry();
});
document.addEventListener("visibilitychange", () => document.hidden || recheckApprovals());
byId("share").addEventListener("click", () => menu.share(current.threadId));
byId("chat-menu").addEventListener("click", () => {
  const { threadId, session, isReadOnly } = current;
  menu.toggle(byId("chat-menu"), { threadId, title: session.title || "New chat", isPinned: session.pinned, isReadOnly });
});

addEventListener("popstate", () => {
  open(location.pathname.slice(HOME.length + 1) || null);
  current.refresh();
});

const first = conversationFor(location.pathname.slice(HOME.length + 1) || null);
composer.adoptTyping(first);
if (opening.session) first.take(opening.session, opening.history);
open(first.threadId);
