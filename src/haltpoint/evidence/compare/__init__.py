"""Why a test fails when others pass: which kind of failure it is, and the evidence for that kind."""
