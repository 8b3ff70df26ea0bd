// The entry point of an exported page, which holds its answers.
import { Answers } from "./answers.js";
import { Stepper } from "./stepper.js";

const embedded = new Map(
  JSON.parse(document.getElementById("answers").textContent).map(([q, a]) => [JSON.stringify(q), a]),
);

async function lookUp(question) {
  const encoded = embedded.get(JSON.stringify(question)) ?? embedded.get('["missing"]');
  return Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
}

const pageStepper = new Stepper(new Answers(lookUp, false));
pageStepper.mount(document.body);
document.addEventListener("keydown", (event) => event.target === document.body && pageStepper.keyDown(event));
