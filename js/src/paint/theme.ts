import type { Status } from "../graph/wire";

export interface Theme {
  isDark: boolean;
  background: string;
  ink: string;
  muted: string;
  line: string;
  border: string;
  /** Closed groups, menus and panels. */
  card: string;
  /** Open groups, by depth. */
  frames: string[];
  accent: string;
  hit: string;
  note: string;
  noteBorder: string;
  terminal: string;
  terminalInk: string;
  status: Record<Status, string>;
}

export const LIGHT: Theme = {
  isDark: false,
  background: "#ffffff",
  ink: "#161b26",
  muted: "#636b7a",
  line: "#98a0ae",
  border: "#d8dce3",
  card: "#ffffff",
  frames: ["#f8f9fb", "#f0f2f6"],
  accent: "#2563eb",
  hit: "#f0a800",
  note: "#fff8dc",
  noteBorder: "#e3c765",
  terminal: "#1f2937",
  terminalInk: "#ffffff",
  status: { added: "#12854a", removed: "#d12f2f", changed: "#b56a00" },
};

export const DARK: Theme = {
  isDark: true,
  background: "#14171c",
  ink: "#e7eaf0",
  muted: "#9ca5b4",
  line: "#6c7686",
  border: "#343b47",
  card: "#20252e",
  frames: ["#191d24", "#1e232b"],
  accent: "#6ea2ff",
  hit: "#f5b82e",
  note: "#37321c",
  noteBorder: "#84733a",
  terminal: "#d5dae3",
  terminalInk: "#14171c",
  status: { added: "#45c785", removed: "#ff7575", changed: "#f0b14a" },
};
