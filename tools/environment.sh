# Shared by tools/check and tools/demo, which run from the top of the clone.

# Packages are compiled as they are first used. With this set, that would happen at every start.
unset PYTHONDONTWRITEBYTECODE

# Prints the path of a Python of this version, such as 3.13, if there is one.
find_python() {
  local candidate
  for candidate in "python$1" python3 "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python; do
    "$candidate" -c "import sys; assert sys.version.startswith('$1.'); print(sys.executable)" 2>/dev/null && return
  done
  return 1
}

any_python() {
  find_python 3.13 || find_python 3.12 || find_python 3.11 ||
    python3 -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null ||
    { echo "Leafwatch needs Python 3.11 or later." >&2; return 1; }
}

# make_environment FOLDER PYTHON EXTRA [CONSTRAINTS...]: does nothing if the folder is up to date.
make_environment() {
  local folder=$1 python=$2 extra=$3 stamp file options=()
  shift 3
  stamp="$python $PWD $(cat pyproject.toml "$@" | cksum)"
  [ "$(cat "$folder/stamp" 2>/dev/null)" = "$stamp" ] && return
  for file in "$@"; do options+=(--constraint "$file"); done
  echo "Installing into $folder; this takes a minute or two." >&2
  "$python" -m venv --clear "$folder" || { echo "On Debian or Ubuntu: sudo apt install python3-venv" >&2; return 1; }
  "$folder/bin/pip" install --disable-pip-version-check --no-compile ${options[@]+"${options[@]}"} --editable ".[$extra]" \
    >"$folder/install.log" 2>&1 || { tail -n 30 "$folder/install.log" >&2; return 1; }
  echo "$stamp" >"$folder/stamp"
}
