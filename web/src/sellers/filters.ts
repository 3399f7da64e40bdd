// The screen's filters and the open seller are in the address, so Back and a shared link keep them.
import { useLocation } from "preact-iso/router";

export interface View {
  query?: string;
  list?: string;
  tier?: string;
  where: string[];
  seller?: string;
  name?: string;
}

export function useView(): View {
  useLocation();
  const parameters = new URLSearchParams(location.search);
  return { ...Object.fromEntries(parameters), where: parameters.getAll("where") };
}

export function addressOf({ where, ...rest }: View): string {
  const pairs = [...Object.entries(rest), ...where.map((each) => ["where", each])];
  const given = pairs.filter((pair): pair is [string, string] => Boolean(pair[1]));
  return `/sellers?${new URLSearchParams(given)}`;
}
