// Shows the view that the address names. A view is made by `view(root, health)`, and then told each change of state.
import { fill, h } from "../viewer/dom.js";
import { count } from "../viewer/words.js";
import { failure, get, rememberToken } from "./api.js";
import { ask } from "./ask.js";
import { overview } from "./overview.js";
import { review } from "./review.js";
import { current } from "./route.js";
import { teach } from "./teach.js";

const VIEWS = { ask, review, teach, overview };
const main = document.getElementById("view");
let health, shown, update;

function askForToken() {
  const input = h("input", { type: "password", name: "token", required: true, pattern: "[!-~]+", autocomplete: "off" });
  const onsubmit = (event) => (event.preventDefault(), rememberToken(input.value), route());
  fill(
    main,
    h(
      "form.message.intro",
      { onsubmit },
      h("h2", {}, "This server needs its token"),
      h("p", {}, "It is in the address that cogkr serve printed when it started."),
      h("label.field", {}, "Token", input),
      h("button.primary", {}, "Open"),
    ),
  );
}

async function route() {
  if (location.hash.startsWith("#token=")) {
    rememberToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#ask");
  }
  try {
    health ??= await get("health");
  } catch (error) {
    return error.status === 401 ? askForToken() : fill(main, failure(error));
  }
  fill(document.getElementById("model"), `${health.name} · ${count(health.facts, "fact")}`);
  const { view, state } = current();
  const name = Object.hasOwn(VIEWS, view) ? view : "ask";
  const link = [...document.querySelectorAll("nav a")].find((one) => one.hash.split("?")[0] === `#${name}`);
  link.hash = view === name ? location.hash : name; // so that coming back to a view finds it as it was
  if (name !== shown) {
    document.querySelector("nav [aria-current]")?.removeAttribute("aria-current");
    link.setAttribute("aria-current", "page");
    document.title = `${link.textContent} · ${health.name} · cogkr`;
    shown = name;
    update = VIEWS[name](fill(main, h(`div.view.${name}`)).firstChild, health);
  }
  update?.(state);
}

addEventListener("hashchange", route);
route();
