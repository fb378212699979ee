"""The probe's last report is its newest, whichever of its threads is held up."""

import subprocess
import sys

# In a process of its own, since importing the probe hooks the loading of modules.
ENDS_DURING_A_REPORT = """
from haltpoint.inside.probe import channel, main
sent = []
channel.Channel._open = lambda self: setattr(self, "_lock", channel.RLock())
channel.Channel.send = lambda self, **message: sent.append(message)
probe = main.Probe({"redact": False})

class Trace:
    progress, calls = 1, 0
    def report(self):
        made = {"calls": self.calls}
        if not self.calls:  # The program overtakes the thread that makes this report.
            self.progress, self.calls = 2, 1
            probe.send_trace()
        return made

probe.trace = Trace()
probe.send_trace()
probe.send_trace()
print([each["trace"]["calls"] for each in sent if "trace" in each])
"""


def test_an_overtaken_report_does_not_replace_a_newer_one():
    assert subprocess.check_output([sys.executable, "-c", ENDS_DURING_A_REPORT], text=True).strip() == "[1]"
