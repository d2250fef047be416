import { useLayoutEffect, useState } from 'react';

const THEME = 'perdure.theme';

export function ThemeChoice() {
  const [theme, choose] = useState(localStorage.getItem(THEME) ?? 'light dark');
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = theme;
    localStorage.setItem(THEME, theme);
  }, [theme]);
  return (
    <select
      className="quiet"
      aria-label="Theme"
      value={theme}
      onChange={({ target }) => choose(target.value)}
    >
      <option value="light dark">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
