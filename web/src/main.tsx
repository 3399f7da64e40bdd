import { render } from "preact";
import "./styles/base.css";

render(<h1>Morpheus</h1>, document.body);
