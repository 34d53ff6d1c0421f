#!/bin/sh
# Starts the first build of Drover beside this file that runs on this machine. `drover install` installs that build.
here=$(dirname "$(readlink -f "$0")")

complaints=""
illegal_instruction=""
for build in glibc musl node; do
  # With an engine's cookie, Drover would serve it and not print its version.
  complaint=$({ TF_PLUGIN_MAGIC_COOKIE="" "$here/drover-$build" --version; } 2>&1)
  case $? in
    0) exec "$here/drover-$build" "$@" ;;
    132) illegal_instruction=yes ;;
  esac
  complaints="$complaints
  $build: $(echo "$complaint" | head -n 1)"
done

{
  echo "Error: No build of Drover starts on this machine."
  if [ -n "$illegal_instruction" ]; then
    echo "This CPU lacks instructions that Drover needs, such as SSE4.2. In a Proxmox VM, set the CPU type to x86-64-v2-AES or host."
  else
    case $complaints in
      *libstdc++*) echo "Drover needs the C++ library. On Alpine, run \`apk add libstdc++\`." ;;
      *) echo "Check that this archive is the one for $(uname -m). Each build said:$complaints" ;;
    esac
  fi
  echo "Or put Node 20.19 or later on PATH, and Drover will run under it."
} >&2
exit 1
