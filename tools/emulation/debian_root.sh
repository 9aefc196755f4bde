# unpack_debian FOLDER ARCHITECTURE "SUITE..." PACKAGE...
# Unpacks packages and all that they depend on into FOLDER/root, from this system's own mirror. It installs nothing.
unpack_debian() {
  local folder=$1 architecture=$2 suites=$3 mirror suite package
  shift 3
  [ ! -f "$folder/unpacked" ] || return 0
  mirror=$(apt-get indextargets --format '$(REPO_URI)' | grep -v security | head -n 1)
  mkdir -p "$folder"/{lists/partial,cache/archives/partial,root/usr/{bin,lib,lib64,sbin}}
  for package in bin lib lib64 sbin; do ln -sfn "usr/$package" "$folder/root/$package"; done
  : >"$folder/status"
  for suite in $suites; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$folder/sources.list"
  local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State::Lists=$folder/lists" -o "Dir::State::status=$folder/status" -o "Dir::Cache=$folder/cache"
    -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User="$(id -un)"
    -o APT::Update::Post-Invoke::=true -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --no-install-recommends "$@"
  for package in "$folder"/cache/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$folder/root"
  done
  touch "$folder/unpacked"
}
