"""The debuggers' official releases that haltpoint can install, with their checksums."""

from typing import NamedTuple


class Release(NamedTuple):
    version: str
    entry: str
    """The file that starts the debugger, within the archive. On Windows it may end with `.exe`."""
    address: str
    """The URL of the folder that holds the archives."""
    files: dict[str, tuple[str, str]]
    """The name and SHA-256 of the archive for each platform, or for `any`."""


RELEASES = {
    "codelldb": Release(
        "1.11.8",
        "extension/adapter/codelldb",
        "https://github.com/vadimcn/codelldb/releases/download/v1.11.8/",
        {
            "darwin-arm64": (
                "codelldb-darwin-arm64.vsix",
                "a1065e34be3f72954b296657821a06c566a8747d4930c2d9ebb749146a756ed7",
            ),
            "darwin-x64": (
                "codelldb-darwin-x64.vsix",
                "c18f7c64be4b136eb8589549fd3af12c5e97c2dd3d74943d960803f74b39bc51",
            ),
            "linux-arm64": (
                "codelldb-linux-arm64.vsix",
                "ea8b93043231e40eca98da58e1c53f1ea4e9431498b29bde11a32c7ad815d1f4",
            ),
            "linux-x64": (
                "codelldb-linux-x64.vsix",
                "98c90cc08427d04f83a726931e6cad99a039c3d796788a0d683ed5064e41be42",
            ),
            "win32-x64": (
                "codelldb-win32-x64.vsix",
                "8dd720faadfb2f05c280f0f37b3f49c750c3baa0c4d6c77bac0259db78fea674",
            ),
        },
    ),
    "js-debug": Release(
        "1.112.0",
        "js-debug/src/dapDebugServer.js",
        "https://github.com/microsoft/vscode-js-debug/releases/download/v1.112.0/",
        {
            "any": (
                "js-debug-dap-v1.112.0.tar.gz",
                "31eb1bd9792f62c32f7c22b66ce612e2e54a7664201a2d80bdb49cc4bf4ca925",
            ),
        },
    ),
    "netcoredbg": Release(
        "3.1.3-1062",
        "netcoredbg/netcoredbg",
        "https://github.com/Samsung/netcoredbg/releases/download/3.1.3-1062/",
        {
            "darwin-x64": (
                "netcoredbg-osx-amd64.tar.gz",
                "49459b066836b6a452f418501d7ecab57bcd7e60d8464faac21ff70b496b8634",
            ),
            "linux-arm64": (
                "netcoredbg-linux-arm64.tar.gz",
                "fc9efb691a53932a7fac4b9f67af68ad0c2a4cbe59cb2c1a3c44c64959df2ba4",
            ),
            "linux-x64": (
                "netcoredbg-linux-amd64.tar.gz",
                "3814341c028c81ff7eea03ac316ad92e9ad7d705d2a00e3e3df269cdc241c763",
            ),
            "win32-x64": (
                "netcoredbg-win64.zip",
                "c67ae052e0bcb9ce37000f261e2d397a0d5b6615cafe30c868239a78598dfb37",
            ),
        },
    ),
}
