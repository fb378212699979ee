# Installs haltpoint for one user on Windows, with or without Python. Not yet run.
# Source is a clone, a wheel or a git URL; by default, the clone that holds this script.
param([string]$Source = (Split-Path -Parent $PSScriptRoot))
$ErrorActionPreference = 'Stop'

if ($Source -match '://') {
    if ($Source -notmatch '^git\+|\.(whl|zip|tar\.gz)$') { $Source = "git+$Source" }
} elseif ((Test-Path -LiteralPath $Source -PathType Leaf) -or (Test-Path -LiteralPath "$Source\src\haltpoint")) {
    # A bare name would be looked up in the package index.
    $Source = (Resolve-Path -LiteralPath $Source).ProviderPath
} else {
    throw "$Source is no clone of haltpoint. Give a clone, a wheel or a git URL."
}

$uv = (Get-Command uv -ErrorAction SilentlyContinue).Source
if (-not $uv) {
    $folder = Join-Path $env:LOCALAPPDATA 'haltpoint\uv'
    $uv = Join-Path $folder 'uv.exe'
    if (-not (Test-Path -LiteralPath $uv)) {
        Write-Host "Fetching uv, which brings a Python, into $folder."
        $env:UV_UNMANAGED_INSTALL = $folder
        powershell -NoProfile -Command 'Invoke-RestMethod https://astral.sh/uv/install.ps1 | Invoke-Expression'
        Remove-Item Env:UV_UNMANAGED_INSTALL
        if (-not (Test-Path -LiteralPath $uv)) { throw 'Cannot fetch uv. Install it, then run this again.' }
    }
}

& $uv tool install --compile-bytecode --python '>=3.11' --reinstall-package haltpoint $Source
if ($LASTEXITCODE) { throw "uv could not install $Source. Its message is above." }
Write-Host "Installed haltpoint in $(& $uv tool dir --bin). Next: haltpoint setup CLIENT."
