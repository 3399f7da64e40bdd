// Each is one path on a 20 by 20 grid.
const PATHS = {
  today: "M3.5 5.5h13v11h-13zM3.5 9h13M7 3.5v3M13 3.5v3",
  chat: "M3.5 4.5h13v9H9l-3.5 3v-3h-2z",
  sellers: "M4 16.5v-5M8 16.5v-9M12 16.5v-6M16 16.5v-13",
  phone: "M4 3.5h3l1.3 3.5-1.7 1.4a9 9 0 0 0 5 5l1.4-1.7 3.5 1.3v3c-7 1-13.5-5.5-12.5-12.5z",
  search: "M14 9A5 5 0 1 1 4 9a5 5 0 0 1 10 0zM12.7 12.7l3.8 3.8",
  next: "M4 10h12M11.5 5.5L16 10l-4.5 4.5",
  back: "M16 10H4M8.5 5.5L4 10l4.5 4.5",
  send: "M10 16V4M5.5 8.5L10 4l4.5 4.5",
  stop: "M6 6h8v8H6z",
  outside: "M6.5 13.5l7-7M8 6.5h5.5V12",
  check: "M4.5 10.5L8 14l7.5-8",
  close: "M5.5 5.5l9 9M14.5 5.5l-9 9",
  plus: "M10 4.5v11M4.5 10h11",
  warning: "M10 3.5l7.5 13h-15zM10 8.5V12M10 14.2v.1",
  refresh: "M16 10a6 6 0 1 1-2-4.5M14.5 2.5V6H11",
  thumb: "M3.5 9h3v7.5h-3zM6.5 9.5l3-6c1.5 0 2 1 1.8 2.2L11 8h5.5l-1.5 8.5H6.5",
  pencil: "M4 16l.7-3.2 8.6-8.6 2.5 2.5-8.6 8.6zM11.5 6l2.5 2.5",
  leave: "M8 4H4.5v12H8M8.5 10h8M13.5 7l3 3-3 3",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
