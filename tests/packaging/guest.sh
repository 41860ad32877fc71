#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: guest.sh FOLDER
# Boots a whole Debian 12 in QEMU, with systemd and no network. It mounts FOLDER at /mnt, runs
# `script` there, and leaves what that printed in `output`. The disk is made once, which needs root.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/braze-debian-guest
packages="systemd-sysv udev dbus linux-image-6.12-amd64 linux-headers-6.12-amd64 dkms podman crun
	gcc pkg-config libc6-dev libllvm19 libzip4 libdrm2 libseccomp2"

# DKMS has depmod read every module, twice, which takes an emulator minutes.
modules="arch/x86/crypto/crc* crypto drivers/block/virtio* drivers/gpu/drm/drm* drivers/virtio fs/9p
	fs/ext4 fs/jbd2 fs/mbcache* fs/netfs fs/overlayfs lib net/9p"

make_disk() {
	trap 'rm -rf --one-file-system "$cache.new"' EXIT
	mkdir -p "$cache.new"
	cd "$cache.new"
	set -f
	echo 'path-exclude=/lib/modules/*/kernel/*.ko*' >dpkg.cfg
	for name in $modules; do
		echo "path-include=/lib/modules/*/kernel/$name*" >>dpkg.cfg
	done
	set +f
	mmdebstrap --quiet --variant=apt --dpkgopt="$PWD/dpkg.cfg" --include="$packages" bookworm root
	cat >root/run-script <<-END
		#!/bin/sh
		mount -t 9p -o trans=virtio,msize=512000 folder /mnt && cd /mnt && sh ./script >output 2>&1
	END
	chmod +x root/run-script
	cp root/boot/vmlinuz-* vmlinuz
	cp root/boot/initrd.img-* initrd
	/sbin/mke2fs -q -t ext4 -d root disk 4G
	rm -rf root
	mv "$cache.new" "$cache"
}

[ -d "$cache" ] || (make_disk)

accel=tcg
if [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
	accel=kvm
fi
exec timeout --foreground 3600 qemu-system-x86_64 -accel "${BRAZE_VM_ACCEL:-$accel}" -cpu max \
	-smp 2 -m 2G -nodefaults -nic none -display none -no-reboot -serial "file:$1/console" \
	-drive "file=$cache/disk,format=raw,if=virtio,snapshot=on" \
	-virtfs "local,mount_tag=folder,path=$1,security_model=none" \
	-kernel "$cache/vmlinuz" -initrd "$cache/initrd" \
	-append "console=ttyS0 root=/dev/vda rw panic=-1 no_timer_check mitigations=off
		systemd.run=/run-script systemd.run_success_action=poweroff
		systemd.run_failure_action=poweroff"
