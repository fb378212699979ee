"""One short file for each test runner: which tests are its own, and how to run one."""
