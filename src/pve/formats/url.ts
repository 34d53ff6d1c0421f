/** The parts of a URL that may be a credential: its login and its query. */

const HIDDEN = "(hidden)";

/** Query parameters with which public download sites choose a file. Any other may be a token or a signature. */
const PUBLIC_PARAMETER =
  /^(arch|clcid|country|culture|dl|download|file|filename|format|inline|lang|linkid|mirror|raw|ref|release|use_mirror|version|viasf)$/i;

export function holdsCredentials(address: string): boolean {
  if (!address.includes("://") || !URL.canParse(address)) return false;
  const { username, password, searchParams } = new URL(address);
  return Boolean(username || password) || [...searchParams.keys()].some((name) => !PUBLIC_PARAMETER.test(name));
}

/**
 * An address as it may be shown. It goes by the text, since a password with a `/`, `?` or `#` in it makes a URL
 * that cannot be parsed, or one whose "host" is the user's name.
 */
export function hideCredentials(address: string): string {
  const [, scheme = "", login = "", rest = ""] =
    /^(\s*[a-z][a-z\d+.-]*:\/\/)?([^/]*:.*@|[^/]*@)?(.*)$/is.exec(address) ?? [];
  // That "@" may as well be part of a query, which then goes on after it.
  if (/[?#]/.test(login)) return scheme + HIDDEN;
  return scheme + (login && `${HIDDEN}@`) + rest.replace(/([?#]).+/s, `$1${HIDDEN}`);
}

/** The same for each URL within a text, such as a task's log. */
export function hideCredentialsIn(text: string): string {
  return text.replace(/\b(?:https?|ftp|socks5h?):\/\/\S+/gi, (address) => hideCredentials(address));
}
