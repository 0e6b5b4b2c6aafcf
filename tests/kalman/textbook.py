"""A dense Kalman filter as in any textbook, which shares no code with the agents."""

import numpy as np


class Textbook:
    """States are named; each is an (x, y) pair."""

    def __init__(self, scenario):
        self.sensors, self.dt = scenario.sensors, scenario.world.step_s
        self.acceleration = scenario.agent.acceleration_noise_mps2
        drift, common = self.sensors.gnss_drift_m**2, self.sensors.gnss_common_share
        self.drift_variances = {"drift": drift * (1 - common), "common": drift * common}
        self.names, self.x, self.p = [], np.zeros(0), np.zeros((0, 0))
        self.add(("common", 0), 0, self.drift_variances["common"])

    def add(self, name, mean, variance):
        self.names.append(name)
        self.x = np.append(self.x, mean * np.ones(2))
        self.p = np.pad(self.p, (0, 2))
        self.p[-2:, -2:] = variance * np.eye(2)

    def augment(self, name, h, offset, variance):
        """A new state: h x + offset + noise."""
        grow = np.vstack([np.eye(len(self.x)), h])
        self.names.append(name)
        self.x, self.p = grow @ self.x, grow @ self.p @ grow.T
        self.x[-2:] += offset
        self.p[-2:, -2:] += variance * np.eye(2)

    def h(self, *terms):
        row = np.zeros(len(self.names))
        for sign, name in terms:
            row[self.names.index(name)] = sign
        return np.kron(row, np.eye(2))

    def predict(self):
        f, q = np.eye(len(self.names)), np.zeros((len(self.names),) * 2)
        kept = np.exp(-self.dt / self.sensors.gnss_drift_time_s)
        for i, (kind, _) in enumerate(self.names):
            if kind == "position":
                f[i, i + 1] = self.dt
                push = self.acceleration * np.array([self.dt**2 / 2, self.dt])
                q[i : i + 2, i : i + 2] = np.outer(push, push)
            elif kind in self.drift_variances:
                f[i, i], q[i, i] = kept, (1 - kept**2) * self.drift_variances[kind]
        f, q = np.kron(f, np.eye(2)), np.kron(q, np.eye(2))
        self.x, self.p = f @ self.x, f @ self.p @ f.T + q

    def step(self, seen, run, vehicles, a2a=lambda i, j: True, poles=True):
        """Fuse the measurements of `vehicles`, all in one update."""
        self.predict()
        sensors, rows = self.sensors, []
        for i in vehicles:
            if ("position", i) not in self.names:
                self.add(("position", i), seen.gnss_m[run, i], 1e6)
                self.add(("velocity", i), 0, 900)
                self.add(("drift", i), 0, self.drift_variances["drift"])
        for i in vehicles:
            own = (1, ("position", i))
            terms = (own, (1, ("drift", i)), (1, ("common", 0)))
            rows.append((terms, seen.gnss_m[run, i], sensors.gnss_noise_m))
            velocity = seen.gnss_velocity_mps[run, i]
            rows.append((((1, ("velocity", i)),), velocity, sensors.gnss_velocity_noise_mps))
            for j, z in zip(seen.a2a_ids[run, i], seen.a2a_m[run, i], strict=True):
                if j in vehicles and a2a(i, j):
                    rows.append(((own, (-1, ("position", j))), z, sensors.a2a_noise_m))
            for k, z in zip(seen.a2t_ids[run, i], seen.a2t_m[run, i], strict=True):
                if k >= 0 and poles:
                    if ("pole", k) not in self.names:
                        self.augment(("pole", k), self.h(own), -z, sensors.a2t_noise_m**2)
                        continue
                    rows.append(((own, (-1, ("pole", k))), z, sensors.a2t_noise_m))
        rows = [row for row in rows if np.isfinite(row[1]).all()]
        if not rows:
            return
        h = np.vstack([self.h(*terms) for terms, _, _ in rows])
        z = np.concatenate([z for _, z, _ in rows])
        r = np.diag(np.repeat([noise**2 for _, _, noise in rows], 2))
        gain = np.linalg.solve(h @ self.p @ h.T + r, h @ self.p).T
        self.x = self.x + gain @ (z - h @ self.x)
        kept = np.eye(len(self.x)) - gain @ h
        self.p = kept @ self.p @ kept.T + gain @ r @ gain.T

    def marginal(self, kind, vehicle):
        h = self.h((1, (kind, vehicle)))
        return h @ self.x, h @ self.p @ h.T
