// Every request to the server. A failure is an Error whose message can be shown as it is.

const tab = crypto.randomUUID();
addEventListener("pagehide", () => navigator.sendBeacon(`leave/${tab}`));

export class ServerStopped extends Error {}

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new ServerStopped("mlcc has stopped. Your earlier answers are saved: run the same command again, and open its new address.");
  });
  if (response.ok) return response;
  if (response.status === 409) throw new Error(await response.text());
  if (response.status === 403) throw new ServerStopped("mlcc was started again. Open the address that it printed last.");
  throw new Error(`mlcc could not do that (status ${response.status}). The terminal may say why.`);
}

async function post(address, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(address, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export const fetchState = async () => (await request("state")).json();

export const fetchQuestions = (wanted) => post("questions", { tab, ...wanted });

export const saveAnswers = (answers, who) => post("answers", { answers, who });

export const act = (name, keywords = {}) => post(`actions/${name}`, keywords);

export const mediaAddress = (number, view) => `media/${number}/${view}`;

export const fetchMedia = (number, view) => request(mediaAddress(number, view));
