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
  const plain = { autocapitalize: "none", spellcheck: "false" };
  const user = element("input", {
    ...plain,
    name: "user",
    autocomplete: "username",
    placeholder: "A token needs none",
  });
  const password = element("input", {
    ...plain,
    name: "password",
    type: "password",
    required: "",
    autocomplete: "current-password",
  });
  const outcome = new Outcome();
  outcome.say(reason, "bad");

  async function submit() {
    password.select();
    await logIn(user.value.trim(), password.value);
    done();
    return "";
  }

  const fields = form(
    { class: "card stack" },
    () => outcome.of(submit),
    element("label", {}, "User", user),
    element("label", {}, "Password, secret or token", password),
    outcome.element,
    element("button", { class: "primary" }, "Log in"),
    ...(optional ? [button("Go on without a login", done)] : []),
  );
  const view = page("Log in", "This tab forgets your login when you reload or close it.", fields);
  view.id = "login-view";
  return { element: view, show: () => user.focus() };
}
