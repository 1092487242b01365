"""A plugin for tests."""

import threading
import time


class Recorder:
    """Takes `pause` seconds over each batch, and takes none while `gate` is shut."""

    def __init__(self, pause=0):
        self.events, self.missed, self.closed = [], 0, 0
        self.gaps = []  # (events before it, size)
        self.pause = pause
        self.gate = threading.Event()
        self.gate.set()

    def on_events(self, events):
        self.gate.wait(60)
        time.sleep(self.pause)
        self.events += events

    def on_gap(self, missed):
        self.missed += missed
        self.gaps.append((len(self.events), missed))

    def close(self):
        self.closed += 1
