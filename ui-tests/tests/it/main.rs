mod advice;
mod fixes;
mod inputs;
mod marks;
mod rewrites;
mod unopened;
