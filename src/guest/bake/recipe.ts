/** What a VM is told for its bake: it cleans itself and gives a signal, on success only. That needs no agent and no SSH. */
import { randomUUID } from "node:crypto";
import { multipart } from "../../pve/cidata/mime.ts";

/** It stands in for the image's default user, so that a password or key in the user data goes with it. */
const USER = "drover-bake";

/** What would give every clone the same identity, or tell it of the bake. */
const TRACES = [
  "/etc/ssh/ssh_host_*",
  "/var/lib/dbus/machine-id /var/lib/systemd/random-seed /var/lib/systemd/credential.secret",
  "/etc/netplan/50-cloud-init.yaml /etc/network/interfaces.d/50-cloud-init",
  "/etc/systemd/network/10-cloud-init-* /etc/NetworkManager/system-connections/cloud-init-*",
  "/var/lib/dhcp/*.leases /var/lib/dhcpcd/* /var/lib/NetworkManager/*.lease /var/lib/NetworkManager/secret_key",
  "/var/log/journal/* /var/log/syslog /var/log/messages",
];

const BLOCK = 4096;
const BLOCKS = 7;

/**
 * The signal is a write of just so many bytes to the seed, which QEMU counts and the VM's status shows. Nothing else
 * writes there, and the first 32 KiB of an ISO 9660 image are unused.
 */
export const SIGNAL_BYTES = BLOCK * BLOCKS;

/**
 * Exit code 2 fails too, since user data that does not load ends with that. The journal must let go of /var, or it
 * would begin a new file there while the VM waits to be shut down.
 */
const CLEAN_UP = `cloud-init status --wait || exit
set -e
cloud-init clean --logs --seed
if id ${USER}; then userdel --force --remove ${USER}; fi
sed -i /${USER}/d /etc/sudoers.d/90-cloud-init-users /root/.ssh/authorized_keys || true
sed -i /^${USER}:/d /etc/shadow- || true
journalctl --relinquish-var || true
${TRACES.map((paths) => `rm -rf ${paths}`).join("\n")}
: > /etc/machine-id
fstrim --all || true
sync
dd if=/dev/zero of=/dev/disk/by-label/cidata bs=${BLOCK} count=${BLOCKS} conv=nocreat,notrunc,fsync`;

/**
 * A `runcmd` or `bootcmd` would be replaced by the user's own. A boothook also runs again after a reboot for upgrades.
 * cloud-init begins the user's scripts only once, so after a later reboot it would report success without the rest of them.
 */
const BOOTHOOK = `#cloud-boothook
#!/bin/sh
if test -e /var/lib/cloud/instance/sem/config_scripts_user; then exit 0; fi
cat > /run/drover-bake.sh <<'END'
${CLEAN_UP}
END
systemd-run --no-block --unit=drover-bake -p After=cloud-final.service sh /run/drover-bake.sh
`;

/** It differs each time, for a new instance ID: a second boot with the old one would skip what had failed, and succeed. */
export function bakeVendorData(): string {
  const id = randomUUID();
  return multipart([`#cloud-config\n# ${id}\nuser: { name: ${USER} }\n`, BOOTHOOK], `bake-${id}`);
}
