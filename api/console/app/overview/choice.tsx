interface Props {
  label: string;
  /** What the empty choice reads as. */
  any: string;
  value: string | undefined;
  options: readonly string[];
  onChange: (value: string | undefined) => void;
}

export const FilterChoice = ({ label, any, value = '', options, onChange }: Props) => (
  <select aria-label={label} value={value} onChange={({ target }) => onChange(target.value || undefined)}>
    {[...new Set(['', ...options, value])].map((option) => (
      <option key={option} value={option}>
        {option || any}
      </option>
    ))}
  </select>
);
