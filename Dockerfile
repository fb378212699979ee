# haltpoint with debuggers for Python, C, C++, Rust, Go and Ruby. The image is not yet built.
FROM golang:1-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends gdb lldb python3 python3-venv ruby rustc cargo nodejs tini \
    && rm -rf /var/lib/apt/lists/*
RUN GOBIN=/opt/haltpoint/bin go install github.com/go-delve/delve/cmd/dlv@v1.27.2 \
    && go clean -cache -modcache

COPY pyproject.toml constraints.txt README.md LICENSE /opt/haltpoint/source/
COPY src /opt/haltpoint/source/src
RUN python3 -m venv /opt/haltpoint/venv \
    && /opt/haltpoint/venv/bin/pip install --no-cache-dir \
        --constraint /opt/haltpoint/source/constraints.txt /opt/haltpoint/source \
    && ln -s /opt/haltpoint/venv/bin/haltpoint /opt/haltpoint/bin/haltpoint

# Any --user can write under this home.
ENV PATH=/opt/haltpoint/bin:$PATH HOME=/tmp
USER 1000:1000
WORKDIR /workspace
# tini reaps the orphans that debugged programs leave.
ENTRYPOINT ["tini", "--", "haltpoint"]
CMD ["serve"]
