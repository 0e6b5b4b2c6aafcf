// Draws one step of a take. cosim/report/replay.py describes its arrays.

const COLOURS = {
  vehicles: "#39424e",
  estimates: "#d55e00",
  ellipses: "#f0b48a",
  poles: "#00805c",
  poleLines: "#b5dccf",
  vehicleLines: "#9aa3ad",
  links: "#0072b2",
};
const UNKNOWN = -32768;

/** The vehicles of a step by id, in metres and radians; null for one that is absent. */
function vehiclesAt(take, step) {
  return Array.from({ length: take.vehicles }, (_, id) => {
    const row = step * take.vehicles + id;
    const [x, y, yaw, length, width] = take.truth.subarray(5 * row, 5 * row + 5);
    const [dx, dy, major, minor, tilt] = Array.from(
      take.belief.subarray(5 * row, 5 * row + 5),
      (hundredths) => (hundredths === UNKNOWN ? NaN : hundredths / 100),
    );
    return Number.isNaN(x) ? null : { x, y, yaw, length, width, dx, dy, major, minor, tilt };
  });
}

function* pairsAt({ starts, pairs }, step) {
  for (let at = starts[step]; at < starts[step + 1]; at++) yield [pairs[2 * at], pairs[2 * at + 1]];
}

/** `view` holds the middle `x` and `y`, and the `scale` in pixels per metre. */
function drawTown(canvas, take, step, view, shown, magnify) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const vehicles = vehiclesAt(take, step);
  const present = vehicles.filter(Boolean);
  const poles = take.poles.map(([x, y]) => ({ x, y }));
  const pixel = 1 / view.scale;

  const layer = (name, linePx, draw) => {
    pen.fillStyle = pen.strokeStyle = COLOURS[name];
    pen.lineWidth = linePx * pixel;
    if (shown(name)) draw();
  };
  const line = (from, to) => {
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    pen.stroke();
  };
  const dot = ({ x, y }, radiusPx) => {
    pen.beginPath();
    pen.arc(x, y, radiusPx * pixel, 0, 2 * Math.PI);
    pen.fill();
  };
  const lines = (list, ends) => {
    for (const [from, to] of pairsAt(list, step)) line(vehicles[from], ends[to]);
  };
  const estimate = ({ x, y, dx, dy }) => ({ x: x + magnify * dx, y: y + magnify * dy });

  pen.save();
  pen.translate(width / 2, height / 2);
  pen.scale(view.scale, -view.scale);
  pen.translate(-view.x, -view.y);
  pen.fillStyle = "#e6e8ec";
  for (const corners of take.buildings) {
    pen.beginPath();
    for (const [x, y] of corners) pen.lineTo(x, y);
    pen.fill();
  }
  layer("poleLines", 0.8, () => lines(take.poleLines, poles));
  layer("vehicleLines", 0.8, () => lines(take.vehicleLines, vehicles));
  layer("links", 1.2, () => {
    // Links by the hundred would hide the town.
    pen.globalAlpha = Math.min(1, 50 / (take.links.starts[step + 1] - take.links.starts[step]));
    for (const [receiver, sender] of pairsAt(take.links, step)) {
      const [to, from] = [vehicles[receiver], vehicles[sender]];
      const share = Math.min(0.35, (3 + 6 * pixel) / Math.hypot(from.x - to.x, from.y - to.y));
      line(from, to);
      dot({ x: to.x + share * (from.x - to.x), y: to.y + share * (from.y - to.y) }, 2.2);
    }
    pen.globalAlpha = 1;
  });
  layer("poles", 1, () => poles.forEach((pole) => dot(pole, 2.4)));
  layer("vehicles", 1.2, () => {
    pen.fillStyle = "#c9d0d8";
    for (const { x, y, yaw, length, width } of present) {
      pen.save();
      pen.translate(x, y);
      pen.rotate(yaw);
      pen.beginPath();
      pen.roundRect(-length / 2, -width / 2, length, width, [0.1, 0.6, 0.6, 0.1]);
      pen.fill();
      pen.stroke();
      pen.fillStyle = pen.strokeStyle;
      dot({ x: 0, y: 0 }, Math.min(2, 0.25 * view.scale));
      pen.restore();
    }
  });
  layer("ellipses", 1.2, () => {
    pen.fillStyle += "55";
    for (const vehicle of present) {
      const { x, y } = estimate(vehicle);
      pen.beginPath();
      pen.ellipse(x, y, magnify * vehicle.major, magnify * vehicle.minor, vehicle.tilt, 0, 7);
      pen.fill();
      pen.stroke();
    }
  });
  layer("estimates", 1, () => {
    for (const vehicle of present) {
      line(vehicle, estimate(vehicle));
      dot(estimate(vehicle), 2.4);
    }
  });
  pen.restore();

  const barM = [1, 2, 5].map((n) => n * 10 ** Math.floor(Math.log10(120 * pixel)))
    .findLast((metres) => metres <= 120 * pixel);
  const label = `${barM} m${magnify > 1 ? `; errors ×${magnify}` : ""}`;
  pen.font = "12px system-ui, sans-serif";
  pen.fillStyle = "#fcfcfde0";
  pen.fillRect(8, height - 32, Math.max(pen.measureText(label).width, barM * view.scale) + 8, 26);
  pen.fillStyle = COLOURS.vehicles;
  pen.fillRect(12, height - 12, barM * view.scale, 2);
  pen.fillText(label, 12, height - 18);
}
