// What the pages about one thing share: times in the reader's zone, and the button that asks about it in a new chat.
import { api, newKey, upload } from "../api.js";
import { byId } from "../dom.js";

const inLocalTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }).format;

export function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) time.textContent = inLocalTime(new Date(time.dateTime));
}

/** The thing goes as a file, so that the names in it are data to the model, and never the user's own words. */
async function startChat({ title, fileName, data, message }) {
  const file = await upload(`/chat/files?name=${fileName}`, new Blob([JSON.stringify(data)]));
  const { thread_id } = await api("POST", "/chat/sessions", { title: [...title].slice(0, 100).join("") });
  await api("POST", `/chat/threads/${thread_id}/turns`, { idempotency_key: newKey(), message, attachment_ids: [file.file_id] });
  return thread_id;
}

/** `question(button)` gives what `startChat` takes. */
export function offerToAsk(question) {
  byId("ask")?.addEventListener("click", async ({ currentTarget: button }) => {
    button.disabled = true;
    try {
      location.assign(`/app/chat/${await startChat(await question(button))}`);
    } catch (error) {
      Object.assign(byId("ask-failed"), { textContent: error.message, hidden: false }).scrollIntoView();
    }
    button.disabled = false;
  });
}
