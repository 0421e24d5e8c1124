// All four entries are one bundle. None of them touches the DOM until it is called.

export { headless } from "./headless";
export { standalone } from "./standalone";
export { serve } from "./ui/drafting";
export { widget } from "./widget";
