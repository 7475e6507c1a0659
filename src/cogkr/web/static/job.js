// Follows a long job on the server, with its progress.
import { button, fill, h } from "../viewer/dom.js";
import { count } from "../viewer/words.js";
import { call, failure, loadInto, message } from "./api.js";

const POLL = 500;

export const duration = (seconds) =>
  seconds < 90 ? count(Math.ceil(seconds), "second") : count(Math.round(seconds / 60), "minute");

/**
 * Shows the job at `path` in `element`, and gives its result to `done`. One that has not run starts at once, unless
 * `invitation(start)` gives what to show first. Returns `start`.
 */
export function followJob(element, path, { title, invitation, done, stoppable }) {
  const meter = h("progress", { "aria-label": title });
  const note = h("p.note");
  const running = h(
    "div.message.intro",
    {},
    h("h3", {}, title),
    meter,
    note,
    h("p.note", {}, "You can use the other views meanwhile. The result is kept."),
    stoppable && button("Stop", () => send("DELETE"), { title: "The next start goes on from here" }),
  );
  const start = () => send("POST");
  const again = (...content) => fill(element, content, message(button("Start again", start)));

  function send(method, first) {
    const reply = call(method, path);
    loadInto(element, reply, (status) => {
      if (status.state === "done") return done(status.result);
      if (status.state === "failed") return again(failure({ message: status.reason }));
      if (status.state === "idle") return invitation ? fill(element, invitation(start)) : first ? start() : again();
      if (status.fraction !== null) meter.value = status.fraction;
      const left = status.seconds_left === null ? "" : `, about ${duration(status.seconds_left)} left`;
      fill(note, `${count(status.questions, "question")} answered${left}`);
      if (!element.contains(running)) fill(element, running);
      setTimeout(() => element.isConnected && element.awaited === reply && send("GET"), POLL);
    });
  }

  send("GET", true);
  return start;
}
