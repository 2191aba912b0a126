// Asks the broker once a second who we are, and shows the views, the login form or the outage.

import * as api from "./api.js";
import { connectionsView } from "./connections.js";
import { byId, setText } from "./dom.js";
import { exchangesView } from "./exchanges.js";
import { duration } from "./format.js";
import { loginView } from "./login.js";
import { chooseNamespace } from "./namespace.js";
import { namespacePicker, refusedNamespaceView } from "./namespace_picker.js";
import { overviewView } from "./overview.js";
import { queuesView } from "./queues.js";
import { withoutDenied } from "./rights.js";
import { roomView } from "./room.js";
import { Router } from "./router.js";
import { startTheme } from "./theme.js";
import { topicsView } from "./topics.js";

const BEAT_MS = 1000;
const LOGIN_ENDED = "The broker no longer accepts your login.";

const router = new Router(byId("main"), byId("views"));
const showNamespaces = namespacePicker(byId("namespace"), (name) => {
  chooseNamespace(name);
  closeViews();
  beat();
});
/** What the present views were made for. */
let presented = "";
/**
 * Set while the user wants the login form, to why it is shown.
 * @type {string | null}
 */
let loginReason = null;
let latestBeat = 0;
let nextBeat = 0;

/** @param {Me & {refusal?: string}} caller */
function present({ namespaces, token_time_left_ms, ...me }) {
  const rights = me.rights && withoutDenied(me.rights);
  const asksForLogin = rights === null || loginReason !== null;
  showNamespaces(asksForLogin ? [] : namespaces, me.namespace);
  showTokenEnd(token_time_left_ms);

  const state = JSON.stringify([me, loginReason]);
  if (state === presented) return;
  presented = state;

  if (asksForLogin) {
    router.offer({ login: loginView(loginReason ?? "", rights !== null, leaveLogin) });
  } else if (me.refusal !== undefined) {
    router.offer({ namespace: refusedNamespaceView(me.refusal) });
  } else {
    router.offer({
      overview: overviewView(rights),
      topics: topicsView(rights),
      room: roomView(byId("unread"), rights),
      queues: queuesView(rights),
      exchanges: exchangesView(rights),
      connections: connectionsView(rights),
    });
  }

  setText(byId("identity"), [me.user, `Holler ${me.release}`].filter(Boolean).join(" · "));
  const couldGain =
    me.user === null && rights !== null && (me.refusal !== undefined || !grantsAll(rights));
  byId("session").hidden = !api.currentLogin() && !(couldGain && loginReason === null);
  setText(byId("session"), api.currentLogin() ? "Log out" : "Log in");
}

/** @param {Rights} rights */
function grantsAll({ admin, publish, subscribe, queues, deny }) {
  return (
    admin &&
    deny.length === 0 &&
    [publish, subscribe, queues].every((patterns) => patterns.includes("#"))
  );
}

function closeViews() {
  router.offer({});
  presented = "";
}

/** @param {number | null} msLeft */
function showTokenEnd(msLeft) {
  byId("token-end").hidden = msLeft === null;
  setText(byId("token-end"), msLeft === null ? "" : `Token ends in ${duration(msLeft / 1000)}`);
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
      logOut(api.currentLogin()?.isToken ? `${failure.message}.` : LOGIN_ENDED);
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
  closeViews();
  showNamespaces([], null);
  showTokenEnd(null);
  setText(byId("identity"), "");
  byId("session").hidden = true;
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
