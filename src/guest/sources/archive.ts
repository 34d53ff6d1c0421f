import { storageOf } from "../../pve/formats/guest-config.ts";
import { DEFAULT_ROOT_GIB } from "../diff/drives.ts";
import { emptyGuest } from "../guest.ts";
import type { ArchiveSource, Desired } from "../intent.ts";
import { wishedText } from "../wishes.ts";
import { createCall, nameOf } from "./blank.ts";
import type { Source } from "./source.ts";

/** A container that is unpacked from a system archive or an OCI image. */
export function archiveSource(archive: ArchiveSource, desired: Desired): Source {
  const { volume, path } = archive;
  const unprivileged = wishedText(desired.keys.unprivileged) ?? (archive.unprivileged ? "1" : "0");
  return {
    preview: async (at) => ({
      guest: { ...emptyGuest(at), config: { unprivileged, ...nameOf(at.kind, desired) } },
      needs: storageOf(volume) ? [{ type: "file", id: volume, path }] : [],
    }),
    request: async (order) =>
      createCall(order, desired, {
        ...order.preview.guest.config,
        // The server makes a root disk unasked only for a container with no mount points.
        rootfs: `${order.defaultStorage}:${DEFAULT_ROOT_GIB}`,
        ostemplate: volume,
        password: archive.password,
        "ssh-public-keys": archive.sshKeys,
        ...archive.params,
      }),
  };
}
