import { assertUnmodified, badParams } from "../../core/errors.ts";
import { checked, configId, digest, listOf } from "../../core/formats.ts";
import { flag, integer, oneOf, type Param, type Params, required, text, typed } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { get, put, type Route } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { digestOf, edit, fileOf, type Level, LOG_LEVELS } from "./model.ts";

const each = (names: string, param: Param): Params => Object.fromEntries(names.split(" ").map((key) => [key, param]));
const policies = each("policy_in policy_out", oneOf("ACCEPT REJECT DROP"));
const logLevel = oneOf(LOG_LEVELS);
const HELPERS = /^((amanda|ftp|irc|netbios-ns|pptp|sane|sip|snmp|tftp)(,(?!$)|$))*$/;

const GUEST: Params = {
  ...policies,
  ...each("enable dhcp ipfilter macfilter ndp radv", flag),
  ...each("log_level_in log_level_out", logLevel),
};

const OPTIONS: Record<Level["env"], Params> = {
  cluster: {
    ...policies,
    enable: integer(0),
    ebtables: flag,
    policy_forward: oneOf("ACCEPT DROP"),
    log_ratelimit: properties(
      { enable: required(flag), burst: integer(0), rate: text({ pattern: /[1-9][0-9]*\/(second|minute|hour|day)/ }) },
      { defaultKey: "enable" },
    ),
  },
  host: {
    ...each(
      "enable log_nf_conntrack ndp nf_conntrack_allow_invalid nftables nosmurfs protection_synflood tcpflags",
      flag,
    ),
    ...each("log_level_in log_level_out log_level_forward smurf_log_level tcp_flags_log_level", logLevel),
    ...each("protection_synflood_burst protection_synflood_rate", integer()),
    nf_conntrack_helpers: checked(HELPERS, "unknown helper %s"),
    nf_conntrack_max: integer(32_768),
    nf_conntrack_tcp_timeout_established: integer(7875),
    nf_conntrack_tcp_timeout_syn_recv: integer(30, 60),
  },
  vm: GUEST,
  ct: GUEST,
};

/** Unlike a guest's other firewall calls, these go to the node in the path. */
export function optionRoutes(level: Level): Route[] {
  const path = `${level.base}/options`;
  const known = OPTIONS[level.env];
  return [
    get(path, { allow: level.reads.allow }, (call) => {
      const { options } = fileOf(level, call);
      return { ...options, digest: digestOf([options]) };
    }),
    put(path, { allow: level.writes.allow, params: { ...known, digest, delete: listOf(configId) } }, (call, input) =>
      edit(level, call, ({ options }) => {
        assertUnmodified(digestOf([options]), input.digest);
        const unset = splitList(input.delete);
        for (const key of unset) if (!Object.hasOwn(known, key)) badParams({ delete: `no such option '${key}'` });
        for (const key of unset) delete options[key];
        for (const [key, value] of Object.entries(call.raw)) if (known[key]) options[key] = typed(known[key], value);
      }),
    ),
  ];
}
