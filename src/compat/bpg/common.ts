import { decimal, flag, integer, text, textList } from "../../guest/declare.ts";
import {
  addressFault,
  cidrFault,
  macFault,
  nameserversFault,
  tagsFault,
  volumeFault,
} from "../../resources/guests/checks.ts";
import { addressCodec, descriptionCodec, macCodec, tagsCodec } from "../../resources/guests/codecs.ts";
import { word } from "../../resources/guests/native/declare.ts";
import type { Attribute, Attributes } from "../../schema/attributes.ts";
import { listCodec } from "../../schema/codecs.ts";
import type { Values } from "../../schema/values.ts";
import {
  fixed,
  inherited,
  isUnset,
  type Layout,
  leaf,
  type Section,
  section,
  single,
  type Traits,
} from "./blocks/declare.ts";
import { negativeIsNone, unlessEmpty, usually, zeroIsNone } from "./codecs.ts";

/* What bpg's VM and container spell alike. */

function vmIdFault(vmId: number): string | undefined {
  return vmId === -1 || (vmId >= 100 && vmId <= 999_999_999)
    ? undefined
    : `${vmId} is not a VMID, which is from 100 to 999999999.`;
}

export const common: Attributes = {
  id: text("The VMID, as a text.", { computed: true }),
  vm_id: integer("Its VMID; a free one by default. Changing it replaces the guest.", {
    computed: true,
    check: vmIdFault,
  }),
  node_name: text("The node that it runs on. Changing it migrates the guest.", { required: true }),
  migrate: flag("Moves the guest back to `node_name` after HA or an operator has moved it. Otherwise it stays there.", {
    default: false,
    api: false,
  }),
  description: text("Notes shown in the web interface, in Markdown.", {
    api: "description",
    default: "",
    codec: descriptionCodec,
  }),
  tags: textList("Its tags. Their order and letter case do not matter.", {
    api: "tags",
    codec: tagsCodec,
    check: tagsFault,
  }),
  hook_script_file_id: word("A snippet that runs as the guest starts and stops. Only root@pam may set it.", {
    api: "hookscript",
    default: "",
    check: unlessEmpty(volumeFault("local:snippets/hook.sh")),
  }),
  started: flag("Whether it runs. A template never does.", { default: true }),
  template: flag("Makes it a template, which cannot be undone.", { api: "template", ...usually(false) }),
  startup: single(
    "Its place in the node's start-up sequence.",
    { ...fixed("startup"), implied: "created" },
    {
      order: integer("Lower numbers start first and stop last.", {
        option: "order",
        default: -1,
        codec: negativeIsNone,
      }),
      up_delay: integer("Seconds to wait before the next guest starts.", {
        option: "up",
        default: -1,
        codec: negativeIsNone,
      }),
      down_delay: integer("Seconds that it is given to shut down.", {
        option: "down",
        default: -1,
        codec: negativeIsNone,
      }),
    },
  ),
};

export const protection = flag("Keeps it and its disks from being deleted.", { api: "protection", ...usually(false) });

export function pool(sticky: Traits["sticky"]): Attribute {
  return leaf(word("The pool that it belongs to.", { api: "pool", default: "" }), { sticky });
}

export function onBoot(): Attribute {
  return leaf(flag("Starts it when its node boots.", { api: "onboot", default: true, serverDefault: false }), {
    always: true,
  });
}

export function seconds(description: string, fallback: number, deprecated?: string): Attribute {
  return integer(description, { default: fallback, api: false, min: 0, deprecated });
}

export function clone(further: Attributes = {}): Section {
  return single(
    "The guest that it is cloned from. What the configuration omits is inherited.",
    {},
    {
      vm_id: integer("The source's VMID. Changing it replaces the guest.", { required: true, check: vmIdFault }),
      node_name: text("The source's node. Drover finds the source by itself.", { default: "" }),
      datastore_id: text("The storage for the disks of a full clone.", { default: "" }),
      full: flag("Copies the disks. A linked clone shares them with its template.", { default: true }),
      ...further,
    },
  );
}

export const cpuShares: Attributes = {
  limit: decimal("How many processors' time it may use; 0 for no limit.", {
    api: "cpulimit",
    default: 0,
    min: 0,
    ...zeroIsNone,
  }),
  units: integer("Its weight against other guests when processors are scarce.", {
    api: "cpuunits",
    computed: true,
    min: 0,
    ...zeroIsNone,
  }),
};

export function dns(serverIsDeprecated: string): Section {
  const usesOne = (block: Values): boolean => !isUnset(block.server) && isUnset(block.servers);
  return single(
    "Name resolution. The node's settings serve by default.",
    { implied: "created" },
    {
      domain: inherited(word("The search domain.", { api: "searchdomain", default: "" })),
      servers: leaf(
        textList("The name servers.", { api: "nameserver", codec: listCodec(" "), check: nameserversFault }),
        {
          when: (block) => !usesOne(block),
          inherited: true,
        },
      ),
      server: leaf(
        word("One name server.", {
          api: "nameserver",
          default: "",
          deprecated: serverIsDeprecated,
          check: (one) => nameserversFault([one]),
        }),
        {
          when: usesOne,
        },
      ),
    },
  );
}

export function ipConfig(layout: Layout, maxItems: number): Section {
  const addressing = (version: 4 | 6, suffix: string, choices: readonly string[]): Section =>
    single(
      `Its IPv${version} settings.`,
      { implied: "always" },
      {
        address: text(`An address with its prefix length, or ${choices.map((each) => `\`${each}\``).join(" or ")}.`, {
          option: `ip${suffix}`,
          default: "",
          codec: addressCodec,
          check: unlessEmpty(cidrFault(version, choices)),
        }),
        gateway: text("The default gateway, beside a static address.", {
          option: `gw${suffix}`,
          default: "",
          codec: addressCodec,
          check: unlessEmpty(addressFault(version)),
        }),
      },
    );
  return section(
    "The addresses of each network card, in the cards' order.",
    layout,
    {
      ipv4: addressing(4, "", ["dhcp", "manual"]),
      ipv6: addressing(6, "6", ["dhcp", "auto", "manual"]),
    },
    { maxItems },
  );
}

export const waitedFamilies: Attributes = {
  ipv4: flag("Waits for an IPv4 address.", { default: false, api: false }),
  ipv6: flag("Waits for an IPv6 address.", { default: false, api: false }),
};

export function card(mac: "macaddr" | "hwaddr"): Attributes {
  return {
    bridge: word("The bridge or VNet that it is plugged into.", { option: "bridge", default: "vmbr0" }),
    firewall: flag("Puts it behind the guest's firewall.", { option: "firewall", ...usually(false) }),
    mac_address: text("Its hardware address; a random one by default.", {
      option: mac,
      computed: true,
      codec: macCodec,
      check: unlessEmpty(macFault),
    }),
    mtu: integer("Its MTU; 0 for the default.", { option: "mtu", default: 0, min: 0, max: 65_535, ...zeroIsNone }),
    rate_limit: decimal("Its speed limit in MB/s; 0 for none.", { option: "rate", default: 0, min: 0, ...zeroIsNone }),
    vlan_id: integer("Its VLAN tag; 0 for none.", { option: "tag", default: 0, min: 0, max: 4094, ...zeroIsNone }),
  };
}
