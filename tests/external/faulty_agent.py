"""An agent on a bare socket, which has the one fault that its argument names."""

import math
import os
import random
import struct
import sys
import time

import msgpack
import zmq

fault = sys.argv[1]
socket = zmq.Context().socket(zmq.DEALER)
closing = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
socket.connect(os.environ["COSIM_ADDRESS"])


def send(**message):
    socket.send(msgpack.packb(message))


def receive():
    while not socket.poll(100):
        if closing.poll(0) and fault != "outlives the bridge":
            os._exit(1)
    return msgpack.unpackb(socket.recv())


def offer(message):
    global wanted
    if message["type"] == "observation" and not (fault == "stale neighbours" and wanted):
        wanted = message["neighbours"]
    order = ">" if fault == "big-endian" else "<"
    data = position_m and struct.pack(f"{order}5d", *position_m, 4, 0, 4)
    round_index = 0 if fault == "one round" else message.get("round", -1) + 1
    return {"data": data, "want": wanted, "round": round_index}


def observe(message):
    global position_m
    fix_m = message["gnss_m"]
    if fault == "needs poles":
        message["a2t_m"][0]
    if fault == "needs GNSS" and position_m:
        fix_m[0]
    if fault == "hangs alone" and not message["neighbours"]:
        time.sleep(60)
    if message["joined"] and fault != "never forgets":
        position_m = None
    if fix_m:
        position_m = [(new + old) / 2 for new, old in zip(fix_m, position_m or fix_m, strict=True)]


def listen(message):
    for payload in message.get("late") or message.get("payloads") or ():
        if fault == "trusts every format" or (fault == "trusts its own" and payload["sender"] == 7):
            struct.unpack("<5d", payload["data"])
        if fault == "expects no delay":
            assert payload["sent_step"] == message["step"]


def estimate():
    if fault == "random" and position_m:
        return {"position_m": [each + random.random() for each in position_m]}
    wrong = {"NaN": [math.nan, 0], "never estimates": None}
    return {"position_m": wrong.get(fault, position_m)}


if fault == "says nothing":
    time.sleep(60)
send(
    type="hello",
    protocol=2 if fault == "version" else 1,
    name="faulty",
    payload_format=None if fault == "centralised" else "cosim.position/1",
    centralised=fault == "centralised",
    seat=os.environ["COSIM_SEAT"],
    secret=None if fault == "no secret" else os.environ["COSIM_SECRET"],
)
position_m = wanted = None
while (message := receive())["type"] != "stop":
    if fault == "knows all types":
        assert message["type"] in ("start", "observation", "delivery", "ping")
    if message["type"] == "observation":
        observe(message)
    if "reply" in message:
        listen(message)
        body = offer(message) if message["reply"] == "offer" else estimate()
        vehicle = 0 if fault == "vehicle 0" else message["vehicle"]
        for _ in range(2 if fault == "answers twice" else 1):
            send(type=message["reply"], vehicle=vehicle, step=message["step"], **body)
if fault == "ignores stop":
    time.sleep(60)
os._exit(3 if fault == "fails on stop" else 0)
