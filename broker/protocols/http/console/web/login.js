import { logIn } from "./api.js";
import { button, element, form } from "./dom.js";
import { Outcome, page } from "./widgets.js";

/**
 * @param {string} reason Why an earlier login ended, if one did.
 * @param {boolean} optional
 * @param {() => void} done
 * @returns {View}
 */
export function loginView(reason, optional, done) {
  const plain = { required: "", autocapitalize: "none", spellcheck: "false" };
  const user = element("input", { ...plain, name: "user", autocomplete: "username" });
  const password = element("input", {
    ...plain,
    name: "password",
    type: "password",
    autocomplete: "current-password",
  });
  const outcome = new Outcome();
  outcome.say(reason, "bad");

  async function submit() {
    password.select();
    await logIn({ user: user.value.trim(), password: password.value });
    done();
    return "";
  }

  const fields = form(
    { class: "card stack" },
    () => outcome.of(submit),
    element("label", {}, "User", user),
    element("label", {}, "Password", password),
    outcome.element,
    element("button", { class: "primary" }, "Log in"),
    ...(optional ? [button("Go on without a login", done)] : []),
  );
  const view = page(
    "Log in",
    "This tab forgets your password when you reload or close it.",
    fields,
  );
  view.id = "login-view";
  return { element: view, show: () => user.focus() };
}
