// A cooperating agent for protocol version 1 (docs/protocol.md), with no code of cosim's.
// It filters its GNSS fixes, tells its neighbours the result, and fuses what they tell it.
//
//   npm install
//   cosim check-agent -- node agent.mjs

import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { decode, encode } from "@msgpack/msgpack";
import { Dealer, curveKeyPair } from "zeromq";

const FORMAT = "cosim.position/1";
const GATE = 13.8; // χ² with two degrees of freedom, at 99.9%

// ---- The payload: x, y, and the covariance's xx, xy and yy, as little-endian doubles.

function pack({ position, variance }) {
  const view = new DataView(new ArrayBuffer(40));
  [...position, variance, 0, variance].forEach((value, i) => view.setFloat64(8 * i, value, true));
  return new Uint8Array(view.buffer);
}

function unpack({ format, data }) {
  if (format !== FORMAT || data.length !== 40) return null;
  const view = new DataView(data.buffer, data.byteOffset, 40);
  const numbers = [0, 1, 2, 3, 4].map((i) => view.getFloat64(8 * i, true));
  const [x, y, xx, xy, yy] = numbers;
  if (!(numbers.every((n) => Math.abs(n) <= 1e9) && xx > 0 && xx * yy > xy ** 2)) return null;
  // The ellipse's long axis stands for both, which errs on the safe side.
  return { position: [x, y], variance: (xx + yy) / 2 + Math.hypot((xx - yy) / 2, xy) };
}

// ---- A Kalman filter on position, velocity and GNSS drift. Both axes share one covariance.

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

class Filter {
  constructor(briefing, fix) {
    this.briefing = briefing;
    this.axes = fix.map((position) => [position, 0, 0]);
    this.covariance = [[1e6, 0, 0], [0, 30 ** 2, 0], [0, 0, briefing.sensors.gnss_drift_m ** 2]];
  }

  predict() {
    const { step_s: dt, sensors, agent } = this.briefing;
    const kept = Math.exp(-dt / sensors.gnss_drift_time_s);
    const motion = [[1, dt, 0], [0, 1, 0], [0, 0, kept]];
    const move = (state) => motion.map((row) => dot(row, state));
    const push = [dt ** 2 / 2, dt, 0].map((gain) => gain * agent.acceleration_noise_mps2);
    const half = this.covariance.map(move);
    this.axes = this.axes.map(move);
    this.covariance = push.map((a, i) =>
      move(half.map((row) => row[i])).map((value, j) => value + a * push[j]));
    this.covariance[2][2] += (1 - kept ** 2) * sensors.gnss_drift_m ** 2;
  }

  correct(fix) {
    const { sensors } = this.briefing;
    const seen = [1, 0, 1]; // a fix is the position plus the drift
    const cross = this.covariance.map((row) => dot(row, seen));
    const surprise = this.axes.map((state, axis) => fix[axis] - dot(state, seen));
    let spread = dot(cross, seen) + sensors.gnss_noise_m ** 2;
    if (sensors.gnss_outlier_share > 0 && dot(surprise, surprise) > GATE * spread) {
      spread += sensors.gnss_outlier_m ** 2;
    }
    this.axes = this.axes.map((state, axis) =>
      state.map((value, i) => value + (cross[i] * surprise[axis]) / spread));
    this.covariance = this.covariance.map((row, i) =>
      row.map((value, j) => value - (cross[i] * cross[j]) / spread));
  }

  get belief() {
    return { position: this.axes.map((state) => state[0]), variance: this.covariance[0][0] };
  }
}

// ---- One vehicle's steps.

class Vehicle {
  filter = null; // until the first fix

  constructor(briefing) {
    this.briefing = briefing;
  }

  observe(seen) {
    this.filter?.predict();
    if (seen.gnss_m) (this.filter ??= new Filter(this.briefing, seen.gnss_m)).correct(seen.gnss_m);
    this.seen = seen;
    this.told = new Map(); // by sender, so that a repeated payload counts once
  }

  offer(round) {
    if (round > 0) return {};
    const { neighbours, neighbour_formats: formats, a2a_ids: sensed } = this.seen;
    return {
      data: this.filter && pack(this.filter.belief),
      want: neighbours.filter((other, i) => formats[i] === FORMAT && sensed.includes(other)),
      broadcast: this.briefing.links.broadcast,
    };
  }

  // A neighbour's position plus the measured offset from it says where this vehicle is.
  receive(payloads) {
    for (const payload of payloads) {
      const theirs = unpack(payload);
      const offset = this.seen.a2a_m[this.seen.a2a_ids.indexOf(payload.sender)];
      if (!theirs || !offset || payload.sent_step !== this.seen.step) continue;
      this.told.set(payload.sender, {
        position: theirs.position.map((value, axis) => value + offset[axis]),
        variance: theirs.variance + this.briefing.sensors.a2a_noise_m ** 2,
      });
    }
  }

  // The fused position never goes back into the filter, so nothing is counted twice.
  estimate() {
    if (!this.filter) return { position_m: null };
    let { position, variance } = this.filter.belief;
    for (const told of this.told.values()) {
      const surprise = told.position.map((value, axis) => value - position[axis]);
      if (dot(surprise, surprise) > GATE * (variance + told.variance)) continue;
      const gain = variance / (variance + told.variance);
      position = position.map((value, axis) => value + gain * surprise[axis]);
      variance *= 1 - gain;
    }
    return {
      position_m: position,
      velocity_mps: this.filter.axes.map((state) => state[1]),
      covariance_m2: [[variance, 0], [0, variance]],
    };
  }
}

// ---- The connection.

function exit(failure) {
  if (failure) console.error(failure);
  process.exit(failure ? 1 : 0);
}

async function readSecret({ COSIM_SECRET: secret, COSIM_SECRET_FILE: path }) {
  while (!secret && path) {
    const absent = (error) => (error.code === "ENOENT" ? "" : exit(error.message));
    secret = (await readFile(path, "utf8").catch(absent)).trim();
    if (!secret) await sleep(200);
  }
  return secret || null;
}

const { COSIM_ADDRESS: address, COSIM_SEAT: seat, COSIM_SERVER_KEY: serverKey } = process.env;
if (!address) exit("Set COSIM_ADDRESS to the bridge's tcp://HOST:PORT, or let cosim launch this.");

const socket = new Dealer({ ipv6: address.includes("[") });
if (serverKey) {
  const { publicKey, secretKey } = curveKeyPair();
  Object.assign(socket, {
    curveServerKey: serverKey,
    curvePublicKey: publicKey,
    curveSecretKey: secretKey,
  });
}
let connected = false;
socket.events.on("handshake", () => (connected = true));
// A `stop` may still be waiting to be read when the connection closes.
socket.events.on("disconnect", () => connected && setTimeout(exit, 1000, "The bridge has gone."));
socket.connect(address);

const send = (message) => socket.send(encode(message));
await send({
  type: "hello",
  protocol: 1,
  name: "javascript",
  payload_format: FORMAT,
  seat: seat || null,
  secret: await readSecret(process.env),
});

let briefing, vehicle;
for await (const [frame] of socket) {
  const message = decode(frame);
  if (message.type === "stop") exit(message.failure);
  if (message.type === "error" && message.code !== "out_of_turn") exit(message.reason);
  if (message.type === "start") briefing = message.briefing;
  if (message.type === "observation") {
    if (message.joined) vehicle = new Vehicle(briefing);
    vehicle.observe(message);
  } else if (message.type === "delivery") {
    vehicle.receive(message.payloads);
  } else {
    continue;
  }
  const header = { type: message.reply, vehicle: message.vehicle, step: message.step };
  const round = message.type === "delivery" ? message.round + 1 : 0;
  const body = message.reply === "offer" ? { round, ...vehicle.offer(round) } : vehicle.estimate();
  await send({ ...header, ...body });
}
