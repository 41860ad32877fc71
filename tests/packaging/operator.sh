#!/bin/sh
# SPDX-License-Identifier: MIT
# In a fresh Debian: installs the packages, serves two containers, watches them, and removes it all.
# Then it installs and removes the same without packages.
# shellcheck source=tests/vm/e2e/support/common.sh
. ./common.sh

export DEBIAN_FRONTEND=noninteractive
patience=180
version=$(dpkg-deb --field braze-dkms_*.deb Version)

# What apt, logind and podman keep for themselves is left out, and so is DKMS's key for signing modules.
list_files() {
	find /boot /etc /usr /var/lib /run/cdi -xdev 2>/dev/null |
		grep -v -e ^/var/lib/apt -e ^/var/lib/containers -e ^/var/lib/cni -e ^/etc/cni -e '^/var/lib/dkms/mok\.' \
			-e '^/run/cdi$' -e ^/var/lib/systemd/linger | sort
}

client() {
	podman run --rm --network=none --device braze.local/accel=all --volume /srv:/srv "$@"
}

installs() {
	apt-get -o DPkg::Lock::Timeout=300 install --yes ./*.deb && dkms status | grep 'braze.*: installed' &&
		eventually test -c /dev/braze -a -f /run/cdi/braze.json
}

links() {
	# shellcheck disable=SC2046 # one word per flag
	cc embed.c $(pkg-config --cflags --libs braze-rt) -o /tmp/embed && ldd /tmp/embed | grep braze-rt
}

runs_on_the_cpu() {
	prints 0 "ran on the CPU: there is no GPU" client braze-client \
		run /srv/product.bzp --device "$node" --output-dir /srv/out && holds_product /srv/out
}

# The unit as it is installed, but on the stand-in for NVIDIA's libraries.
starts_the_daemon() {
	cp -r stand-in /opt && chmod -R a+rX /opt
	mkdir -p /run/systemd/system/brazed.service.d
	cat >/run/systemd/system/brazed.service.d/stand-in.conf <<-END
		[Service]
		Environment=LD_LIBRARY_PATH=/opt/stand-in BRAZE_STAND_IN_MODULES=/opt/stand-in/modules
	END
	systemctl daemon-reload && systemctl is-enabled brazed && systemctl restart brazed &&
		eventually prints 0 "$node  *default  *GPU 0.*" braze devices
}

comes_back() {
	systemctl kill --signal KILL brazed && eventually prints 0 1 systemctl show --value -p NRestarts brazed &&
		eventually prints 0 "$node  *default  *GPU 0.*" braze devices
}

keeps_strangers_out() {
	[ "$(stat -c '%a %G' "$node")" = '660 render' ] &&
		prints 0 "$node  *unusable .*Permission denied.*join that group.*" \
			setpriv --reuid 1000 --regid 1000 --clear-groups braze devices
}

reads_a_new_file() {
	mkdir -p /etc/braze /sys/fs/cgroup/new
	printf '%s\n' '[tenant /new]' 'weight = 300' >/etc/braze/brazed.conf
	systemctl reload brazed && eventually sh -c 'journalctl --unit brazed | grep "/new: weight 300"' &&
		rm -r /etc/braze
}

two_are_on_the_gpu() {
	braze top --prometheus >/tmp/metrics && cat /tmp/metrics &&
		[ "$(grep -c '^braze_client_gpu_seconds_total.*libpod.* [0-9.]*[1-9]' /tmp/metrics)" = 2 ]
}

serves_two() {
	for name in first second; do
		client --detach --name "$name" braze-client \
			bench /srv/encoder.bzp --dim n=8 --no-fallback --seconds 3600 || return
	done
	eventually two_are_on_the_gpu || ! journalctl --unit brazed
}

shows_them() {
	braze top >/tmp/top && cat /tmp/top &&
		grep "libpod-$(podman inspect --format '{{.Id}}' first | cut -c-12)" /tmp/top
}

leaves_nothing() {
	podman rm --all --force --time 0 &&
		apt-get -o DPkg::Lock::Timeout=300 purge --yes braze brazed braze-dkms 'libbraze*' &&
		list_files | diff /tmp/files - && ! grep -rs braze /proc/modules /lib/modules/*/modules.dep &&
		[ ! -e /dev/braze ] && [ ! -e "$node" ] && ! systemctl is-active brazed
}

# As install.md has it. The guest has no LLVM to build with, so `make install` has run outside.
installs_by_hand() {
	cp -a stage/usr/local /usr && make -C source install-driver &&
		dkms install "braze/$version" && systemctl enable brazed && modprobe braze &&
		eventually test -c /dev/braze -a -f /run/cdi/braze.json &&
		eventually prints 0 "$node  *default  *GPU 0.*" /usr/local/bin/braze devices
}

is_removed_by_hand() {
	systemctl disable --now brazed && modprobe -r braze && dkms remove "braze/$version" --all &&
		make -C source uninstall uninstall-driver &&
		! find /etc /usr /var/lib/dkms /run/cdi -name '*braze*' | grep .
}

systemctl start dbus # which podman needs, and a usual boot would have started
cp ./*.bzp /srv
chmod -R a+rwX /srv
list_files >/tmp/files

check "the packages install, and DKMS builds and loads the module" installs
check "only the group render may open the node" keeps_strangers_out
check "without NVIDIA's driver, the daemon waits and says why" \
	eventually prints 0 "$node .*brazed says: the NVIDIA driver is missing.*" braze devices
check "a C program links" links
check "the client's image builds" podman build --network=none -t braze-client -f Containerfile client-root
check "a container without the device is told the flag" \
	prints 0 ".*accel0.*unusable.*--device.*" podman run --rm --network=none braze-client devices
check "a container runs a model through the node" runs_on_the_cpu
check "the daemon's unit starts" starts_the_daemon
check "it comes back after it is killed" comes_back
check "reloading reads a configuration that is new" reads_a_new_file
check "two containers share the GPU" serves_two
check "top shows them" shows_them
check "removal leaves nothing behind" leaves_nothing
check "without packages, the driver and the daemon install too" installs_by_hand
check "and are removed" is_removed_by_hand
finish
