import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/controls.css";
import { render } from "preact";
import { App } from "./shell/App";

document.body.replaceChildren();
render(<App />, document.body);
