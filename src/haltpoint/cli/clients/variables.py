"""The environment variables to forward through clients that give a server only a few of their own."""

import os

_FOLDERS = (
    "HALTPOINT_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME JAVA_HOME MAVEN_HOME "
    "GRADLE_USER_HOME GOROOT GOPATH GOBIN GOMODCACHE GOCACHE CARGO_HOME RUSTUP_HOME DOTNET_ROOT "
    "NUGET_PACKAGES NVM_DIR VOLTA_HOME PNPM_HOME PYENV_ROOT RBENV_ROOT GEM_HOME ASDF_DATA_DIR "
    "MISE_DATA_DIR DEVELOPER_DIR"
)
"""Where tools are installed, which is the same for every project."""
_OTHERS = (
    "VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_VERSION UV_PROJECT_ENVIRONMENT UV_CACHE_DIR NODE_PATH "
    "NODE_OPTIONS NODE_EXTRA_CA_CERTS GOFLAGS GOPROXY GOPRIVATE GOTOOLCHAIN CGO_ENABLED CGO_CFLAGS "
    "CGO_LDFLAGS RUSTUP_TOOLCHAIN RUSTFLAGS CARGO_TARGET_DIR CLASSPATH GEM_PATH BUNDLE_GEMFILE "
    "BUNDLE_PATH CC CXX SDKROOT PKG_CONFIG_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH _NT_SYMBOL_PATH DISPLAY "
    "WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR SSL_CERT_FILE HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy "
    "https_proxy no_proxy"
)


def names() -> list[str]:
    """For a client that looks each name up at the start. Settings that are set now count."""
    settings = (name for name in sorted(os.environ) if name.startswith("HALTPOINT_") and "TOKEN" not in name)
    return list(dict.fromkeys([*_FOLDERS.split(), *_OTHERS.split(), *settings]))


def folders() -> dict[str, str]:
    """For a client that takes only values. Each is a folder that exists, and so is no secret."""
    values = {name: os.environ.get(name, "") for name in _FOLDERS.split()}
    return {
        name: value
        for name, value in values.items()
        if all(os.path.isabs(each) and os.path.isdir(each) for each in value.split(os.pathsep))
    }
