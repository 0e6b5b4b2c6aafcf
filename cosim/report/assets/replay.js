// The controls of the replay.

const root = document.getElementById("replay");
const data = JSON.parse(root.querySelector("script[type='application/json']").textContent);
const canvas = root.querySelector("canvas");
const form = root.querySelector("form");
const [play, slider, clock, speed] = root.querySelector(".transport").children;
const FOLLOW_WIDTH_M = 70;
let take, view, playing;

async function unpack(index, Type) {
  const bytes = Uint8Array.from(atob(data.arrays[index]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

async function openTake() {
  const chosen = form.elements.take.selectedIndex;
  const packed = data.takes[chosen];
  const opened = { ...packed, ...JSON.parse(new TextDecoder().decode(await unpack(packed.scene, Uint8Array))) };
  opened.truth = await unpack(packed.truth, Float32Array);
  opened.belief = await unpack(packed.belief, Int16Array);
  for (const name of ["poleLines", "vehicleLines", "links"]) {
    const [starts, pairs] = packed[name];
    opened[name] = { starts: await unpack(starts, Int32Array), pairs: await unpack(pairs, Int32Array) };
  }
  if (chosen !== form.elements.take.selectedIndex) return;
  const sameTown = take && ["scene", "vehicles", "groups"].every(
    (key) => JSON.stringify(take[key]) === JSON.stringify(opened[key]),
  );
  take = opened;
  slider.max = take.steps - 1;
  if (!sameTown) {
    const label = (id) => `vehicle ${id}${id in take.groups ? ` (${take.groups[id]})` : ""}`;
    const names = Array.from({ length: take.vehicles }, (_, id) => new Option(label(id), id));
    form.elements.follow.replaceChildren(new Option("nobody", ""), ...names);
    fitView();
  }
  draw();
}

function fitView() {
  const [widthM, heightM] = form.elements.follow.value ? [FOLLOW_WIDTH_M, 1] : take.extent;
  const scale = Math.min(canvas.clientWidth / (widthM + 16), canvas.clientHeight / (heightM + 16));
  view = { x: 0, y: 0, scale };
}

function draw() {
  const step = slider.valueAsNumber;
  const vehicles = vehiclesAt(take, step);
  const followed = vehicles[form.elements.follow.value];
  if (followed) Object.assign(view, { x: followed.x, y: followed.y });
  drawTown(canvas, take, step, view, (name) => form.elements[name].checked, +form.elements.magnify.value);

  const errorsM = vehicles.filter(Boolean).map(({ dx, dy }) => Math.hypot(dx, dy));
  const known = errorsM.filter(Number.isFinite);
  const metres = (value) => (Number.isFinite(value) ? `${value.toFixed(2)} m` : "–");
  const readings = {
    step,
    vehicles: errorsM.length,
    missing: errorsM.length - known.length,
    links: take.centralised ? "centralised" : take.links.starts[step + 1] - take.links.starts[step],
    rmse: metres(Math.hypot(...known) / Math.sqrt(known.length)),
    error: metres(Math.hypot(followed?.dx, followed?.dy)),
  };
  for (const cell of root.querySelectorAll("[data-show]")) cell.textContent = readings[cell.dataset.show];
  clock.value = `${(step * take.stepS).toFixed(take.stepS < 0.1 ? 2 : 1)} s`;
}

function setPlaying(wanted) {
  cancelAnimationFrame(playing);
  playing = null;
  play.textContent = wanted ? "Pause" : "Play";
  if (!wanted) return;
  if (slider.valueAsNumber === take.steps - 1) slider.value = 0;
  let lastMs, owedSteps = 0;
  const tick = (nowMs) => {
    // A hidden tab gets no frames, and should not jump ahead when it returns.
    owedSteps += (Math.min(nowMs - (lastMs ?? nowMs), 250) / 1000) * speed.value / take.stepS;
    lastMs = nowMs;
    if (owedSteps >= 1) {
      slider.valueAsNumber += Math.floor(owedSteps);
      owedSteps %= 1;
      draw();
    }
    playing = requestAnimationFrame(tick);
    if (slider.valueAsNumber === take.steps - 1) setPlaying(false);
  };
  playing = requestAnimationFrame(tick);
}

for (const box of form.querySelectorAll("input")) {
  box.nextElementSibling.style.setProperty("--key", COLOURS[box.name]);
}
form.elements.take.append(...data.takes.map(({ name }) => new Option(name)));
await openTake();

play.addEventListener("click", () => setPlaying(!playing));
slider.addEventListener("input", draw);
form.addEventListener("change", ({ target }) => {
  if (target.name === "take") return openTake();
  if (target.name === "follow") fitView();
  draw();
});
canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (!buttons) return;
  form.elements.follow.value = "";
  view.x -= movementX / view.scale;
  view.y += movementY / view.scale;
  draw();
});
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const factor = Math.exp(-event.deltaY / 400);
  const shiftM = (1 - 1 / factor) / view.scale; // keeps the point under the pointer where it is
  view.x += (event.offsetX - canvas.clientWidth / 2) * shiftM;
  view.y -= (event.offsetY - canvas.clientHeight / 2) * shiftM;
  view.scale *= factor;
  draw();
}, { passive: false });
canvas.addEventListener("dblclick", () => {
  form.elements.follow.value = "";
  fitView();
  draw();
});
new ResizeObserver(() => {
  fitView();
  draw();
}).observe(canvas);
root.classList.add("ready");
