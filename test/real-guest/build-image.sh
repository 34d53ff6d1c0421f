#!/bin/sh
# Builds a small Debian 13 guest with cloud-init and no guest agent, as a cloud image has it, into the folder $1:
# root.img, vmlinuz and initrd.img. It needs root, mmdebstrap and e2fsprogs.
set -eu
out=$1
root=$out/root
rm -rf "$root"
mkdir -p "$out"

# The initrd gets only the drivers that the test's machine needs, since emulation makes it slow to unpack.
mmdebstrap --variant=essential \
  --include=linux-image-cloud-amd64,initramfs-tools,systemd-sysv,udev,dbus,cloud-init,netplan.io,systemd-resolved,openssh-server,sudo,iproute2 \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt=force-unsafe-io \
  --setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" && printf "MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\n" > "$1/etc/initramfs-tools/conf.d/small"' \
  --customize-hook='printf "virtio_pci\nvirtio_scsi\nsd_mod\next4\n" >> "$1/etc/initramfs-tools/modules" && chroot "$1" update-initramfs -u' \
  --customize-hook='chroot "$1" systemctl enable systemd-networkd' \
  --customize-hook='chroot "$1" systemctl mask systemd-networkd-wait-online e2scrub_reap getty@tty1 serial-getty@ttyS0' \
  trixie "$root"

# The disk does not grow, and emulation makes an RSA key slow.
printf 'datasource_list: [NoCloud]\nresize_rootfs: false\nssh_genkeytypes: [ed25519]\n' > "$root/etc/cloud/cloud.cfg.d/90-no-cloud.cfg"
echo 'LABEL=root / ext4 defaults 0 0' > "$root/etc/fstab"
ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
: > "$root/etc/machine-id"
mv "$root"/boot/vmlinuz-* "$out/vmlinuz"
mv "$root"/boot/initrd.img-* "$out/initrd.img"
mke2fs -q -F -t ext4 -L root -d "$root" "$out/root.part" 1G
rm -rf "$root"
mv "$out/root.part" "$out/root.img"
