import os
import signal

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)  # mark: stop
received = signal.sigwait([signal.SIGTERM])
print("clean stop on", int(received))
