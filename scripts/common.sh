# shellcheck shell=bash
# Sourced by the other scripts. Moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The build needs: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes an environment with what the Python package needs to build, whose Python is then $wheel_python.
wheel_python=$PWD/build/wheel-tools/bin/python
install_wheel_tools() {
  install_packages python3-venv python3-dev
  [[ -x $wheel_python ]] || python3 -m venv build/wheel-tools
  "$wheel_python" -m pip install --quiet --disable-pip-version-check scikit-build-core==1.2.1 nanobind==3.1.0
}

# configure PRESET CMAKE_FLAG...: installs what the build needs, and prepares its folder.
configure() {
  install_packages g++ cmake ninja-build libfmt-dev libdnnl-dev librandom123-dev nlohmann-json3-dev libtoml11-dev \
    libcli11-dev zlib1g-dev libjpeg-dev libpng-dev libexif-dev libcsv-dev \
    libcurl4-openssl-dev libssl-dev \
    liblbfgs-dev libvips42 libutf8proc-dev libxxhash-dev \
    libprotozero-dev libisal-dev \
    libgtest-dev libgmock-dev libboost-context-dev
  cmake --preset "$@"
}
