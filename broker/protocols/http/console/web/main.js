// Asks the broker once a second who we are, and shows the views, the login form or the outage.

import * as api from "./api.js";
import { connectionsView } from "./connections.js";
import { byId, setText } from "./dom.js";
import { exchangesView } from "./exchanges.js";
import { loginView } from "./login.js";
import { overviewView } from "./overview.js";
import { queuesView } from "./queues.js";
import { roomView } from "./room.js";
import { Router } from "./router.js";
import { startTheme } from "./theme.js";
import { topicsView } from "./topics.js";

const BEAT_MS = 1000;
const LOGIN_ENDED = "The broker no longer accepts your login.";

const router = new Router(byId("main"), byId("views"));
/** What the present views were made for. */
let presented = "";
/**
 * Set while the user wants the login form, to why it is shown.
 * @type {string | null}
 */
let loginReason = null;
let latestBeat = 0;
let nextBeat = 0;

/** @param {Me} me */
function present(me) {
  const state = JSON.stringify([me, loginReason]);
  if (state === presented) return;
  presented = state;

  const { rights } = me;
  if (rights === null || loginReason !== null) {
    router.offer({ login: loginView(loginReason ?? "", rights !== null, leaveLogin) });
  } else {
    router.offer({
      overview: overviewView(rights),
      topics: topicsView(rights),
      room: roomView(byId("unread")),
      queues: queuesView(rights),
      exchanges: exchangesView(),
      connections: connectionsView(rights),
    });
  }

  setText(byId("identity"), [me.user, `Holler ${me.release}`].filter(Boolean).join(" · "));
  const couldGain = me.user === null && rights !== null && !grantsAll(rights);
  byId("session").hidden = !api.currentLogin() && !(couldGain && loginReason === null);
  setText(byId("session"), api.currentLogin() ? "Log out" : "Log in");
}

/** @param {Rights} rights */
function grantsAll({ admin, publish, subscribe, queues }) {
  return admin && [publish, subscribe, queues].every((patterns) => patterns.includes("#"));
}

function leaveLogin() {
  loginReason = null;
  beat();
}

/** @param {api.Failure | null} failure */
function showLink(failure) {
  const down = failure?.status === 0;
  byId("link").dataset.state = down ? "offline" : "online";
  setText(byId("link"), down ? "Offline" : "Live");
  byId("outage").hidden = failure === null;
  setText(byId("outage"), failure ? `${failure.message}. Trying again every second.` : "");
}

/** Overtakes a beat that is under way, whose answers may be for an earlier login. */
async function beat() {
  const thisBeat = ++latestBeat;
  clearTimeout(nextBeat);
  try {
    const me = await api.me();
    if (thisBeat !== latestBeat) return;
    if (me.user === null && api.currentLogin()) return logOut(LOGIN_ENDED);
    present(me);
    await router.refresh();
    if (thisBeat === latestBeat) showLink(null);
  } catch (error) {
    const failure = api.asFailure(error);
    if (thisBeat !== latestBeat) return;
    if (failure.status === 401 && api.currentLogin()) {
      logOut(LOGIN_ENDED);
    } else {
      showLink(failure);
    }
  } finally {
    if (thisBeat === latestBeat) nextBeat = setTimeout(beat, BEAT_MS);
  }
}

/**
 * Takes the user's data off the screen at once, even if the broker is away.
 * @param {string | null} reason
 */
function logOut(reason) {
  api.logOut();
  router.offer({});
  setText(byId("identity"), "");
  byId("session").hidden = true;
  presented = "";
  loginReason = reason;
  beat();
}

byId("session").addEventListener("click", () => logOut(api.currentLogin() ? null : ""));
addEventListener("hashchange", () => {
  router.follow();
  beat();
});
startTheme(byId("theme"));
beat();
