import { parseNetwork } from "../../guest/firewall/networks.ts";
import { defineObject, legacyId } from "../../objects/index.ts";
import { apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { text } from "../../schema/attributes.ts";
import { caselessCodec } from "../../schema/codecs.ts";
import { tiedToGuest } from "../guest-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";
import { commentField, nameCheck, networkCodec } from "./fields.ts";
import {
  firewallPath,
  guestInScope,
  namedInScope,
  ofGuest,
  requireGuest,
  type Scope,
  scopeAttributes,
  writeRenaming,
} from "./scope.ts";
import { addressUse } from "./users.ts";

const pathOf = (scope: Scope, name: string): string => firewallPath(scope) + apiPath`/aliases/${name}`;

const aliasObject = defineObject({
  ...namedInScope("aliases"),
  noun: "firewall alias",
  description: "A name for an address or a network, for the rules of the whole cluster or of one guest.",
  legacy: true,
  attributes: {
    id: legacyId,
    ...scopeAttributes,
    name: text("The name that rules use.", {
      required: true,
      codec: caselessCodec,
      check: nameCheck(64),
      names: "alias",
    }),
    cidr: text("The address or network.", {
      required: true,
      codec: networkCodec("kept"),
      check: (cidr) =>
        parseNetwork(cidr) ? undefined : `"${cidr}" is not valid. Write it like 192.0.2.7 or 2001:db8::/48.`,
    }),
    comment: commentField("A note shown beside the alias."),
  },
  importExample: "cluster/office",
  unset: "omit",
  usedAs: (state) => addressUse("", state),
  send: {
    update({ name: rename, ...params }, write) {
      const { state, prior } = write;
      return writeRenaming(
        write,
        { method: "PUT", path: pathOf(state, (prior ?? state).name), params: { ...params, rename } },
        async (api, name) => Boolean(await unless(api.get(pathOf(state, name)), "absent")),
      );
    },
  },
  around: (perform, write) => requireGuest(write).then(perform),
});

export const alias = tiedToGuest(
  guestInScope,
  rivalOfAttribute("proxmox_virtual_environment_firewall_alias", ofGuest(things.alias), aliasObject),
);
